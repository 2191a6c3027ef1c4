"""BIDS: finding inputs, writing derivatives, and writing simulated studies."""
