"""The commands that renew one rental: replace, restart and avoid."""
