"""A file of patterns as a tool's last step, as if its results were piped to `earbench match`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from earbench.errors import EarbenchError
from earbench.patterns.detections.matching import match_events
from earbench.patterns.detections.pattern_file import PatternFile
from earbench.runs import Problem
from earbench.scoring.matching.event_verdicts import with_frames_joined
from earbench.tools.tool import Clip, Output, Workspace
from earbench.tools.wrapper import Wrapper


@dataclass(frozen=True, eq=False)
class PatternMatcher(Wrapper):
    """Reports the actions that the patterns fire, instead of the inner tool's events."""

    patterns: PatternFile
    digest: str
    """Of the file, as it was read."""

    def definition(self) -> dict[str, Any]:
        """Return the settings that decide the outputs."""
        return self.inner.definition() | {"patterns": self.digest}

    def run(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Run the inner tool, and match what it found."""
        return [x if x.error else self._matches_in(x) for x in self.inner.run(clips, workspace)]

    def _matches_in(self, output: Output) -> Output:
        warnings = list(output.warnings)
        try:
            events = with_frames_joined(output.events)
            found = match_events(self.patterns, events, warn=warnings.append)
        except EarbenchError as error:
            problem = Problem("tool", f"its results cannot be searched for patterns: {error}")
            return Output(command=output.command, error=problem)
        return replace(output, events=found, warnings=tuple(warnings))
