"""An example plug-in for earbench."""
