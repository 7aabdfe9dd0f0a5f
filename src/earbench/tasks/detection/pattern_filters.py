"""Patterns as a tool's last step: syllables in, songs out."""

from collections import abc
from dataclasses import dataclass, replace
from typing import Any

from earbench.core.events import Events
from earbench.errors import EarbenchError
from earbench.patterns.detections.sequences import Sequence, find_songs
from earbench.runs import Problem
from earbench.scoring.matching.event_verdicts import with_frames_joined
from earbench.tools.tool import Clip, Output, Workspace
from earbench.tools.wrapper import Wrapper


@dataclass(frozen=True, eq=False)
class SongFinder(Wrapper):
    """Reports the matches of patterns, each under its label, instead of the inner tool's events."""

    songs: tuple[tuple[str, Sequence], ...]

    def definition(self) -> dict[str, Any]:
        """Return the settings that decide the outputs."""
        patterns = [[label, song.text, song.max_gap, song.strict] for label, song in self.songs]
        return self.inner.definition() | {"patterns": patterns}

    def run(self, clips: abc.Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Run the inner tool, and look for the songs in what it found."""
        return [x if x.error else self._songs_in(x) for x in self.inner.run(clips, workspace)]

    def _songs_in(self, output: Output) -> Output:
        try:
            events = with_frames_joined(output.events)
            # One label may have several patterns.
            found = [find_songs(events, {label: song}) for label, song in self.songs]
        except EarbenchError as error:
            problem = Problem("tool", f"its results cannot be searched for patterns: {error}")
            return Output(command=output.command, error=problem)
        songs = Events.concatenate(found)
        return replace(output, events=songs.select(songs.start.argsort(kind="stable")))
