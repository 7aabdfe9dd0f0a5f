"""What several commands need: placement, resuming, gates and sweeps."""
