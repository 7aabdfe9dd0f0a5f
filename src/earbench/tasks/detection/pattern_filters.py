"""Patterns as a tool's last step: the matches of patterns are reported instead of its events."""

from abc import ABC, abstractmethod
from collections import abc
from dataclasses import dataclass, replace
from typing import Any

from earbench.core.events import Events
from earbench.errors import EarbenchError
from earbench.patterns.detections.matching import match_events
from earbench.patterns.detections.pattern_file import PatternFile
from earbench.patterns.detections.sequences import Sequence, find_songs
from earbench.runs import Problem
from earbench.scoring.matching.event_verdicts import with_frames_joined
from earbench.tools.tool import Clip, Output, Workspace
from earbench.tools.wrapper import Wrapper


@dataclass(frozen=True, eq=False)
class _PatternFilter(Wrapper, ABC):
    def run(self, clips: abc.Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Run the inner tool, and search what it found."""
        return [x if x.error else self._filtered(x) for x in self.inner.run(clips, workspace)]

    def _filtered(self, output: Output) -> Output:
        warnings = list(output.warnings)
        try:
            matches = self._search(with_frames_joined(output.result), warnings)
        except EarbenchError as error:
            problem = Problem("tool", f"its results cannot be searched for patterns: {error}")
            return Output(command=output.command, error=problem)
        return replace(output, result=matches, warnings=tuple(warnings))

    @abstractmethod
    def _search(self, events: Events, warnings: list[str]) -> Events: ...


@dataclass(frozen=True, eq=False)
class SequenceFilter(_PatternFilter):
    """Reports each match under its pattern's label, such as a song for a run of syllables."""

    # One label may have several patterns.
    sequences: tuple[tuple[str, Sequence], ...]

    def definition(self) -> dict[str, Any]:
        """Return the settings that decide the outputs."""
        patterns = [[label, x.text, x.max_gap, x.strict] for label, x in self.sequences]
        return self.inner.definition() | {"patterns": patterns}

    def _search(self, events: Events, warnings: list[str]) -> Events:
        matches = Events.concatenate([find_songs(events, dict([x])) for x in self.sequences])
        return matches.select(matches.start.argsort(kind="stable"))


@dataclass(frozen=True, eq=False)
class FileFilter(_PatternFilter):
    """Reports the actions that a file's patterns fire, as `earbench match` does."""

    patterns: PatternFile
    file_digest: str

    def definition(self) -> dict[str, Any]:
        """Return the settings that decide the outputs."""
        return self.inner.definition() | {"patterns": self.file_digest}

    def _search(self, events: Events, warnings: list[str]) -> Events:
        return match_events(self.patterns, events, warn=warnings.append)
