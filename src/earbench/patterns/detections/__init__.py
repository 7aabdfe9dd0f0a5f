"""Patterns among the events that were detected in a recording."""
