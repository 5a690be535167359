"""The operator as a process. Start at `handlers`, which holds everything that kopf calls."""
