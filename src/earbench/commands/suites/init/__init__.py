"""`earbench init`."""
