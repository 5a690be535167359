"""A ProvingFleet: its demand, its gate, its planner and its teardown."""
