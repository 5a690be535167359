"""The advisor's review of a fleet's policy: it tries changes in a simulation, and proposes one."""
