"""The tools that only read. `kubectl proving ask` and the advisor share them."""

from provingfleet.advisor.lookups.sources import Sources
from provingfleet.advisor.lookups.tools import LOOKUPS, Lookup, look_up, parse_lookup

__all__ = ["LOOKUPS", "Lookup", "Sources", "look_up", "parse_lookup"]
