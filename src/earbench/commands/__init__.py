"""What each command does, as one typed function that returns data."""
