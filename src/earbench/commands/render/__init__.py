"""`earbench render`."""
