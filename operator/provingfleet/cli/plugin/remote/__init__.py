"""The commands that log in to a rental from a person's own computer."""
