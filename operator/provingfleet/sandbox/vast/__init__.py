"""A simulated vast.ai: its protocol and quirks, its own books of money, and faults on request."""

from provingfleet.sandbox.vast.books import Bill, Entry
from provingfleet.sandbox.vast.faults import SHAPES, shapes_for
from provingfleet.sandbox.vast.market import FixedMarket, Market, WithBids, demo_market, make_offer
from provingfleet.sandbox.vast.rental import Hosts, SimulatedRental, Timing
from provingfleet.sandbox.vast.server import serve
from provingfleet.sandbox.vast.simulator import SimulatedVast

__all__ = [
    "SHAPES",
    "Bill",
    "Entry",
    "FixedMarket",
    "Hosts",
    "Market",
    "SimulatedRental",
    "SimulatedVast",
    "Timing",
    "WithBids",
    "demo_market",
    "make_offer",
    "serve",
    "shapes_for",
]
