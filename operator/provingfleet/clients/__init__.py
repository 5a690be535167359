"""The outside world: one protocol and one implementation for each service."""
