"""The formats of music research."""
