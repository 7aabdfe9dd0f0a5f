"""Patterns over streams of presses and releases."""
