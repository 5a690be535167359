"""Curio's work: what state it is in, and how much capacity it calls for."""
