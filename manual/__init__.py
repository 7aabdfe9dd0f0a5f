"""Builds the manual. This is a tool of the repository, and is not installed with earbench."""
