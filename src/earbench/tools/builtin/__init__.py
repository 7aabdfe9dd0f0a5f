"""The tools that come with earbench."""
