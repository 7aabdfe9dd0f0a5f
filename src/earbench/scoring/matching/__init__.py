"""Deciding which detections are right and which true events were found, in each mode."""
