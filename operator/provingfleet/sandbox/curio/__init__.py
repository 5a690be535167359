"""A simulated Curio cluster: in memory for virtual time, and behind real PostgreSQL tables."""

from provingfleet.sandbox.curio.cluster import NODE, SimulatedCurio
from provingfleet.sandbox.curio.mirror import Mirror, mirror_to
from provingfleet.sandbox.curio.node import Layer, RpcError, over_grpc
from provingfleet.sandbox.curio.shapes import SHAPES, Shape, sparse, steady, waves
from provingfleet.sandbox.curio.state import Books, Timings

__all__ = [
    "NODE",
    "SHAPES",
    "Books",
    "Layer",
    "Mirror",
    "RpcError",
    "Shape",
    "SimulatedCurio",
    "Timings",
    "mirror_to",
    "over_grpc",
    "sparse",
    "steady",
    "waves",
]
