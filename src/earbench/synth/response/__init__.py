"""An effect on the test bench: its response to sines, and to signals that break effects."""
