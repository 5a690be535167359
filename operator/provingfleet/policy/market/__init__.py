"""Offers: which a fleet may rent, and what rate to expect of each."""
