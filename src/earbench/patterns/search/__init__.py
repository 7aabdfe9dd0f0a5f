"""The data structures with which patterns are searched."""
