"""Scoring what a recogniser heard against what was said: word and character error rates."""
