"""The process of `provingfleet gateway`."""
