"""`earbench calibrate`: from a listener's verdicts to a threshold for each label."""
