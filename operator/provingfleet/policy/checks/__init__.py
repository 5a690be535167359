"""Faults of a spec that the API server accepts. `doctor` reports them, and some stall a fleet."""
