"""What the readers of a suite's entries share while the suite loads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from earbench.entries.section import Section
from earbench.entries.sections import SuiteSection, ToolSection
from earbench.entries.values import EXACT_WITHIN, Range, parse_count, parse_range
from earbench.errors import EarbenchError
from earbench.formats.yaml_files import Place
from earbench.support.globs import local_path

_TOLERANCE_KEYS = {"s": "seconds", "Hz": "hertz"}


@dataclass(frozen=True)
class Loading:
    """One suite that is being loaded. `tolerance` and `epsilon` say what its numbers mean."""

    # A `SuiteSection` that also has the keys of every task.
    suite: Any
    # One message for each topic.
    warnings: dict[str, str] = field(default_factory=dict)
    # The files that have been read, which `watch` follows and no output may replace.
    sources: dict[Path, None] = field(default_factory=dict)
    tolerance: Mapping[str, float] = field(default_factory=dict)
    epsilon: float | None = None
    # All of the file's tools, whether or not they were chosen.
    tools: Mapping[str, ToolSection] = field(default_factory=dict)
    # The keys that the suite's figures are sliced by.
    by: Sequence[str] = ()

    def within(self, included: SuiteSection) -> Self:
        """Go into a suite. Numbers mean what they meant where they were written."""
        if any(amount < 0 for amount in (included.tolerance or {}).values()):
            raise included.place.error("tolerance", "this cannot be negative.")
        return replace(
            self,
            tolerance=included.tolerance or self.tolerance,
            epsilon=included.epsilon or self.epsilon,
        )

    def warn(self, message: str, *, topic: str | None = None) -> None:
        """Add a warning to the run, unless there is one on the same topic."""
        self.warnings.setdefault(topic or message, message)

    def source(self, text: str, section: Section) -> Path:
        """Return the path of a file that a section names, and note that it is read."""
        path = local_path(text, section.place.path.parent)
        self.sources[path] = None
        return path

    def read_range(self, text: str, place: Place, key: str, *, unit: str = "") -> Range:
        """Read a value such as `>0.8`. In "s" or "Hz", a bare number has the suite's tolerance."""
        tolerance = self.tolerance.get(_TOLERANCE_KEYS.get(unit, ""), EXACT_WITHIN)
        return self._read(partial(parse_range, tolerance=tolerance), text, place, key)

    def read_count(self, text: str, place: Place, key: str) -> Range:
        """Read a count, of which a bare number is the least."""
        return self._read(parse_count, text, place, key)

    def _read(self, parse: Callable[..., Range], text: str, place: Place, key: str) -> Range:
        try:
            wanted = parse(text, epsilon=self.epsilon or EXACT_WITHIN)
        except EarbenchError as error:
            raise place.error(key, str(error)) from error
        if wanted.uses_epsilon and self.epsilon is None:
            message = (
                f"{place.at(key)}: ε is {EXACT_WITHIN} here, but Egret took it as 0.5. "
                "Set the suite's `epsilon` to say which you mean."
            )
            self.warn(message, topic="ε")
        return wanted
