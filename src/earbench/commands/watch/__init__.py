"""`earbench watch`."""
