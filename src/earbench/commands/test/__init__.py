"""`earbench test`."""
