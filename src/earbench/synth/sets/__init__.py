"""Distances between two sets of recordings, which need not be paired."""
