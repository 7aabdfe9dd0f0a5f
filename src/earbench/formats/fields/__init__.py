"""Turning the columns of a table into the fields of events."""
