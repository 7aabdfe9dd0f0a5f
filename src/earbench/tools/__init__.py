"""Adapters for the systems under test: programs, Python callables, saved results, built-ins."""
