"""Flags and endings that several commands share."""
