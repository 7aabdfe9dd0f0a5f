"""`earbench score`."""
