"""The gateway: it takes Curio's calls for proofs, and has cuzk daemons make them."""
