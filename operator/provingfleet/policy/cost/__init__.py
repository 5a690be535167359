"""Money: what a machine costs in all, the caps on spend, and the bill."""
