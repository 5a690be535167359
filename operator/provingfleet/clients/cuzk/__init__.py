"""Calls to a cuzk daemon, on a rental or on the user's own machine."""
