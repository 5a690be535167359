"""A stand-in for the cuzk daemon: its behaviour, its gRPC server, and requests such as Curio's."""
