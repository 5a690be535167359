"""Writes the history, and counts the proofs that go into it."""
