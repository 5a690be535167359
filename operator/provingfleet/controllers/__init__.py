"""Reconcilers. They take their clock and clients as arguments, and know nothing of kopf."""
