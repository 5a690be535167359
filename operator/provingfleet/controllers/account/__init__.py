"""The vast.ai account: its rentals, its credit, the market, and what is known of each machine."""
