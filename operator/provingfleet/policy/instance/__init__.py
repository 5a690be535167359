"""One rental: what is observed of it, what it counts for, and what its spec asks."""
