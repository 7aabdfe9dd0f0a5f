"""Finding the stored tracks that are copies of each other."""
