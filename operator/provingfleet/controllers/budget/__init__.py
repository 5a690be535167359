"""The Ledger, the check against vast.ai's charges, and the proof market's payments."""
