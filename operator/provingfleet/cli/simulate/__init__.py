"""`provingfleet simulate`: what fleet files would cost, beside each other, a script and a bound."""

from provingfleet.cli.simulate.main import command

__all__ = ["command"]
