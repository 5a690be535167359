"""Pure decisions about one rental: its status, its capacity, and what its spec asks for.

The controllers in `controllers.instance` call them and store the results.
"""
