"""`earbench latency`."""
