"""The built-in effects, and the signal processing that they share."""
