"""Simulated BIDS studies with planted effects."""
