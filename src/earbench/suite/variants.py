"""A tool's `sweep`: one tool for each value of a setting, or each combination of several."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any

from earbench.entries.sections import ToolSection

_MOST_VARIANTS = 1000


@dataclass(frozen=True)
class Variant:
    """A tool of the suite file, with one value for each setting that it sweeps."""

    tool: str
    settings: dict[str, Any]

    @property
    def name(self) -> str:
        """What results call it, such as `opus (kbps=6)`."""
        values = ", ".join(f"{key}={value}" for key, value in self.settings.items())
        return f"{self.tool} ({values})" if values else self.tool


def variants_of(name: str, section: ToolSection) -> list[Variant]:
    """Return a tool's variants. Without a `sweep`, that is only itself."""
    if section.sweep and section.results is not None:
        raise section.place.error("sweep", "saved results cannot be made again with a setting.")
    for setting, values in section.sweep.items():
        if not values or len(set(values)) < len(values):
            raise section.place.error("sweep", f"give {setting} some values, and each only once.")
    if math.prod(map(len, section.sweep.values())) > _MOST_VARIANTS:
        raise section.place.error("sweep", f"this makes over {_MOST_VARIANTS:,} tools.")
    combinations = product(*section.sweep.values())
    return [Variant(name, dict(zip(section.sweep, x, strict=True))) for x in combinations]
