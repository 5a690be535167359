"""Curio's database: what it asks for, and the few changes that we make to our own workers' rows."""

from provingfleet.clients.curio.postgres import PostgresCurio
from provingfleet.clients.curio.protocol import Curio, CurioError

__all__ = ["Curio", "CurioError", "PostgresCurio"]
