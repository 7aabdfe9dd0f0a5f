"""`earbench robustness`."""
