"""The resources, and the plain values that policy and clients share."""
