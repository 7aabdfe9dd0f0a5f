"""`earbench match`."""
