"""Where in a suite something is written."""

from earbench.formats.yaml_files import Place

__all__ = ["Place"]
