"""Simulated workers behind the real wire format, in process or over SSH on loopback."""

from provingfleet.sandbox.workers.cuzk import CuzkFault, SimulatedCuzk
from provingfleet.sandbox.workers.host import Fault, Host
from provingfleet.sandbox.workers.server import serve_ssh
from provingfleet.sandbox.workers.simulated import SimulatedWorkers

__all__ = ["CuzkFault", "Fault", "Host", "SimulatedCuzk", "SimulatedWorkers", "serve_ssh"]
