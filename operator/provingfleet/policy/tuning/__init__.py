"""Changes to a fleet's spec that the advisor proposes: what is allowed, saved and flagged."""
