"""Loading a synthesizer, and running sound through it."""
