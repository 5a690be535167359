"""`provingfleet demo`: a stack, a fleet, work for it, and some bad luck."""

from provingfleet.sandbox.demo.home import Home
from provingfleet.sandbox.demo.show import Demo, Scene

__all__ = ["Demo", "Home", "Scene"]
