"""`earbench devices`."""
