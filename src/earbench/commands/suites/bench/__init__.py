"""`earbench bench`."""
