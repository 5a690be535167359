"""A local control plane and a simulated world. Production code never imports this."""
