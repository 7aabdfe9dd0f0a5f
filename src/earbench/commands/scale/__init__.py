"""`earbench scale`."""
