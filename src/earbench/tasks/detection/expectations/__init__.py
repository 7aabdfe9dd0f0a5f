"""What a suite expects of a tool's results, and the verdicts on them."""
