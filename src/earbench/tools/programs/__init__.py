"""Tools that are programs."""
