"""`kubectl proving`: one file a command."""
