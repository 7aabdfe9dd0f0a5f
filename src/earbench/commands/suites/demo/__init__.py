"""`earbench demo`."""
