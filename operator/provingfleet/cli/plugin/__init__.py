"""The `kubectl proving` plugin, with one module for each command."""
