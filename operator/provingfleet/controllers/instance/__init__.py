"""The controllers that act on one VastInstance: launch, probe, diagnose, stop and destroy."""
