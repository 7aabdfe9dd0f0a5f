"""The measurements of a pass over a data set."""
