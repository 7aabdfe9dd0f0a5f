"""Speech: recognisers, which return text, and voices, which are given it."""
