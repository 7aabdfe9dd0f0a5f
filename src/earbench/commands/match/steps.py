"""Playing a typed list of steps through a matcher, to try patterns out without any audio.

`A` presses, `a` releases, `~N` waits N ms, `@N` sets the layer, and `!` aborts.
"""

import os
import re
import sys
from dataclasses import dataclass, field

from earbench.core.events import Event, Events
from earbench.errors import EarbenchError
from earbench.formats.reading import read_bytes, read_whole
from earbench.formats.text import decode
from earbench.patterns import Edge, InputEvent, Output, Signal
from earbench.patterns.detections.matching import RecordingMatcher, Warn
from earbench.patterns.detections.pattern_file import PatternFile

_WAIT = re.compile(r"~([0-9]{1,15}(?:\.[0-9]{1,9})?)")
_LAYER = re.compile(r"@(-?[0-9]{1,9})")
_LIKE_A_PATH = re.compile(r"[/.]\S*|\S+\.[A-Za-z]{1,5}")
_FORMS = "A presses, a releases, ~600 waits 600 ms, @1 sets the layer and ! aborts."


@dataclass
class Trace:
    """Everything that the matcher did in response to some steps."""

    matches: Events = field(default_factory=Events.from_columns)
    edges: list[tuple[int, str, str]] = field(default_factory=list)
    """The step, counted from 0, the action, and "on" or "off"."""
    flushed: list[str] = field(default_factory=list)
    signals: set[Signal] = field(default_factory=set)

    def to_json(self) -> dict[str, object]:
        """Return what `--format trace` prints."""
        return {
            "actions": [action for _, action, side in self.edges if side == "on"],
            "edges": [list(edge) for edge in self.edges],
            "flushed": " ".join(self.flushed),
            "signals": [s.value for s in (Signal.ABORT, Signal.TIMEOUT) if s in self.signals],
        }


def read_steps(events: str) -> str:
    """Return steps that are given as text, as the name of a file, or as `-` for standard input."""
    if events == "-":
        return decode(read_whole(sys.stdin.buffer, "standard input"), "standard input")
    # Steps may be too long for a file's name, at which `Path.is_file` would raise.
    is_path = os.path.isfile(events) or _LIKE_A_PATH.fullmatch(events)  # noqa: PTH113
    return decode(read_bytes(events), events) if is_path else events


def match_steps(patterns: PatternFile, steps: str, *, warn: Warn = lambda _: None) -> Trace:
    """Play steps on a simulated clock. Events that still wait at the end stay undecided."""
    trace = Trace()
    found: list[Event] = []
    recording = RecordingMatcher(patterns, None, found, warn)
    now_ms = 0.0
    for number, step in enumerate(steps.split()):
        if wait := _WAIT.fullmatch(step):
            now_ms += float(wait[1])
        try:
            outputs = recording.advance(now_ms / 1000) if wait else _play(recording, step, now_ms)
        except EarbenchError as error:
            raise EarbenchError(f"step {number} ({step[:40]!r}), counted from 0: {error}") from None
        for output in outputs:
            if isinstance(output, Edge):
                trace.edges.append((number, output.action, "on" if output.on else "off"))
            elif isinstance(output, InputEvent):
                trace.flushed.append(output.name)
            elif isinstance(output, Signal):
                trace.signals.add(output)
    recording.finish(time_out=False)
    trace.matches = Events.of(sorted(found, key=lambda event: event.start or 0))
    return trace


def _play(recording: RecordingMatcher, step: str, now_ms: float) -> list[Output]:
    if step == "!":
        return recording.collect(recording.matcher.abort())
    if layer := _LAYER.fullmatch(step):
        return recording.collect(recording.matcher.set_layer(int(layer[1])))
    if not re.fullmatch(r"\w[\w#'-]*", step) or step.lower() == step.upper():
        raise EarbenchError(f"this is not a step. {_FORMS}")
    return recording.switch(step, step != step.lower(), now_ms / 1000)
