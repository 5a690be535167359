"""A Kubernetes operator that holds a Filecoin proving fleet on rented GPUs."""
