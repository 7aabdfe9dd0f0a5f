"""Reading what a suite expects of a detector: written expectations, and tables of labels."""
