"""A test bench for audio software: does it work, how well, and how fast?"""

__version__ = "0.1.0"
