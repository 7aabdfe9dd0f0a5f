"""Pitch trackers. A track holds a MIDI number for each frame, and 0 where it is unvoiced."""
