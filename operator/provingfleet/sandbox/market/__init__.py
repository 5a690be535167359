"""The market and the hidden world of `provingfleet simulate`."""

from provingfleet.sandbox.market.invented import synthetic
from provingfleet.sandbox.market.recorded import OffersError, load_offers
from provingfleet.sandbox.market.timeline import Timeline
from provingfleet.sandbox.market.truth import GpuWorld, Truth

__all__ = ["GpuWorld", "OffersError", "Timeline", "Truth", "load_offers", "synthetic"]
