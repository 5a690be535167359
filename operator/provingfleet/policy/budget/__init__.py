"""Budgets: the month's spending, the Ledger, the warnings ahead of a cap, and the margin."""
