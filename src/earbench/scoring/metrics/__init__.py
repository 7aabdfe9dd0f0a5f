"""From the verdicts on events to counts, rates and curves."""
