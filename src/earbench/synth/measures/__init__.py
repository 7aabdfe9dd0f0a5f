"""The measures of a pair of sounds, and of two sets of sounds."""
