"""Matching JSON Lines as they arrive from a pipe.

A line is an event with a start and an end, or an instruction: a press, a release, or a command to
the matcher. Presses without a `time` are timed on arrival, so a keyboard can be followed live.
"""

import json
import os
import select
from collections.abc import Iterator, Mapping
from itertools import groupby
from time import monotonic
from typing import Any

from earbench.core.events import ALL_LABELS, Event, Events, fold
from earbench.errors import EarbenchError
from earbench.formats import RecordingIndex
from earbench.formats.fields.columns import check_fields
from earbench.formats.fields.interpret import interpret
from earbench.formats.fields.records import table_of
from earbench.formats.tables.numbers import LARGEST
from earbench.patterns.detections.matching import RecordingMatcher, Warn, inputs_of
from earbench.patterns.detections.pattern_file import PatternFile

_CHUNK = 1 << 16
_LONGEST_LINE = 1 << 20
_MOST_OTHER_LABELS = 1000
# How long a pipe must be quiet before a match is reported with the ends known so far.
_QUIET_S = 0.05
_SWITCH_KEYS = ("on", "pressed", "edge")
# These make a line a press or a release only if their value says so.
_AMBIGUOUS_SWITCH_KEYS = ("state", "type", "event", "action", "kind", "status", "value")
_STATES = {
    **dict.fromkeys(("on", "press", "pressed", "down", "keydown", "noteon"), True),
    **dict.fromkeys(("off", "release", "released", "up", "keyup", "noteoff"), False),
}
_END_KEYS = ("end", "offset", "duration", "end_time", "end_s")
_COMMAND_KEYS = frozenset(("time", "layer", "abort", "file"))
_FORMS = (
    'Write one object a line, such as {"start": 1.5, "end": 2, "label": "owl"} or '
    '{"input": "A", "on": true, "time": 1.5}.'
)


def read_head(descriptor: int) -> bytes:
    """Read until there is a whole line that is not blank, or it is clear that none will come."""
    head = b""
    while b"\n" not in head.lstrip() and len(head) <= _LONGEST_LINE:
        if not (chunk := os.read(descriptor, _CHUNK)):
            break
        head += chunk
    return head


def first_record(head: bytes) -> dict[str, Any] | None:
    """Return the first line's object, if the content is JSON Lines and not some other format."""
    if (record := _decode(head.lstrip().partition(b"\n")[0])) is None:
        return None
    nested = [key for key, value in record.items() if isinstance(value, list | dict)]
    is_flat = set(nested) <= {ALL_LABELS} or ("start" in record and "start" not in nested)
    return record if is_flat else None


def is_instruction(record: Mapping[str, Any]) -> bool:
    """Whether a line is a press, a release or a command, and not an event with its own end."""
    if "start" in record:
        return False
    is_command = record.keys() <= _COMMAND_KEYS and record.keys() != {"file"}
    return is_command or _switch_key(record) is not None


def _switch_key(record: Mapping[str, Any]) -> str | None:
    """Return the key that says whether a line presses or releases, if it has one."""
    for key in _SWITCH_KEYS:
        if key in record:
            return key
    # With an end of its own, {"label": "sweep", "type": "up"} is an event.
    if record.keys().isdisjoint(("input", "label")) or not record.keys().isdisjoint(_END_KEYS):
        return None
    for key in _AMBIGUOUS_SWITCH_KEYS:
        # Under the other keys, 0 and 1 may be a class or a score.
        value = record.get(key)
        if (key == "state" or isinstance(value, str)) and _state(value) is not None:
            return key
    return None


def _state(value: Any) -> bool | None:
    if isinstance(value, str):
        return _STATES.get(value.lower().replace("_", "").replace("-", ""))
    return bool(value) if value in (0, 1) else None


class LineStream:
    """Reads lines from a file descriptor, and gives each recording's to its own matcher."""

    def __init__(
        self,
        name: str,
        patterns: PatternFile,
        *,
        columns: Mapping[str, str] | None,
        recording: str | None,
        warn: Warn,
    ) -> None:
        self._name, self._patterns, self._wanted, self._warn = name, patterns, recording, warn
        self._columns = check_fields(columns)
        self._unwanted: set[str | None] = set()
        self.labels: set[str] = set()
        """The labels that occurred: all that a pattern names, and a limited number of others."""
        self._found: list[Event] = []
        self._recordings: dict[str | None, RecordingMatcher] = {}
        self._latest: str | None = None
        self._lines = 0
        self._started = monotonic()
        self._is_live: bool | None = None
        """Whether lines have no times, and so are timed on arrival. The first press decides."""

    def matches(self, descriptor: int, head: bytes) -> Iterator[Events]:
        """Yield the matches as they become known. `head` is what has been read already."""
        rest, chunk = b"", head
        try:
            while chunk:
                *lines, rest = (rest + chunk).split(b"\n")
                self._take(lines)
                if len(rest) > _LONGEST_LINE:
                    raise self._error(self._lines + 1, f"this line is over 1 MB long. {_FORMS}")
                yield from self._take_matches()
                yield from self._wait(descriptor)
                chunk = os.read(descriptor, _CHUNK)
            self._take([rest])
        except EarbenchError:
            self._report_known()
            yield from self._take_matches()
            raise
        for recording in self._recordings.values():
            recording.finish()
        yield from self._take_matches()

    def _wait(self, descriptor: int) -> Iterator[Events]:
        """Yield the matches that time-outs decide, until there is input or none can time out."""
        seconds = _QUIET_S
        while not select.select([descriptor], [], [], seconds)[0]:
            self._report_known()
            deadlines = self._advance_clocks() if self._is_live else []
            yield from self._take_matches()
            if not deadlines:
                return
            seconds = min(max(min(deadlines) - self._clock(), 0.001), 60)

    def _advance_clocks(self) -> list[float]:
        """Bring every matcher up to the present, and return the times at which they time out."""
        for recording in self._recordings.values():
            recording.advance(self._clock())
        deadlines = (recording.matcher.deadline for recording in self._recordings.values())
        return [deadline for deadline in deadlines if deadline is not None]

    def _report_known(self) -> None:
        for recording in self._recordings.values():
            recording.report_known()

    def _take_matches(self) -> Iterator[Events]:
        if self._found:
            found = Events.of(self._found)
            self._found.clear()
            yield found

    def _take(self, lines: list[bytes]) -> None:
        records, problem = [], None
        for line in lines:
            self._lines += 1
            if line.strip():
                if (record := _decode(line)) is None:
                    problem = self._error(self._lines, f"this is not a JSON object. {_FORMS}")
                    break
                records.append((self._lines, record))
        for instructions, run in groupby(records, key=lambda entry: is_instruction(entry[1])):
            numbered = list(run)
            items = numbered if instructions else self._events(numbered)
            for number, item in items:
                try:
                    if isinstance(item, Event):
                        self._take_event(item)
                    else:
                        self._take_instruction(item)
                except EarbenchError as error:
                    raise self._error(number, str(error)) from None
        if problem:
            raise problem

    def _events(self, numbered: list[tuple[int, dict[str, Any]]]) -> Iterator[tuple[int, Event]]:
        records = [record for _, record in numbered]
        try:
            table = table_of(records, self._name, lambda row: f"line {numbered[row][0]}")
            events = interpret(table, self._columns, "records").events
        except EarbenchError:
            if len(numbered) == 1:
                raise
            events = None
        if events is not None and len(events) == len(numbered):
            yield from zip([number for number, _ in numbered], events, strict=True)
        elif events is not None and len(numbered) == 1:
            yield from ((numbered[0][0], event) for event in events)
        else:
            # Line by line, so that those before a bad one count however the pipe split them.
            for entry in numbered:
                yield from self._events([entry])

    def _take_event(self, event: Event) -> None:
        self._is_live = False
        if recording := self._recording(event.file):
            recording.add_event(event)
            for label in inputs_of(event):
                self._note_label(label)

    def _note_label(self, label: str) -> None:
        if len(self.labels) < _MOST_OTHER_LABELS or fold(label) in self._patterns.patterns.inputs:
            self.labels.add(label)

    def _take_instruction(self, record: dict[str, Any]) -> None:
        file, time = record.get("file", self._latest), record.get("time")
        if not isinstance(file, str | None):
            raise EarbenchError("`file` must be text.")
        if time is not None and (type(time) not in (int, float) or not abs(time) <= LARGEST):
            raise EarbenchError("`time` must be a number of seconds.")
        if (recording := self._recording(file)) is None:
            return
        if switch := _switch_key(record):
            self._switch(recording, record, switch)
            return
        if time is not None or self._is_live:
            recording.advance(self._clock() if time is None else time)
        if "layer" in record:
            if type(record["layer"]) is not int:
                raise EarbenchError("`layer` must be a whole number.")
            recording.collect(recording.matcher.set_layer(record["layer"]))
        if record.get("abort"):
            recording.collect(recording.matcher.abort())

    def _switch(self, recording: RecordingMatcher, record: dict[str, Any], key: str) -> None:
        name = record.get("input", record.get("label"))
        state, time = _state(record[key]), record.get("time")
        if type(name) not in (str, int):
            raise EarbenchError(f"a press or release needs its `input`. {_FORMS}")
        if state is None:
            raise EarbenchError(f'`{key}` must be true, false, "on" or "off".')
        if self._is_live not in (None, time is None):
            raise EarbenchError("give a `time` on every press and release, or on none.")
        self._is_live = time is None
        recording.switch(str(name), state, self._clock() if time is None else time)
        self._note_label(str(name))

    def _recording(self, file: str | None) -> RecordingMatcher | None:
        self._latest = file
        if file not in self._recordings and file not in self._unwanted:
            if self._wanted is None or (file and RecordingIndex([file]).find(self._wanted)):
                matcher = RecordingMatcher(self._patterns, file, self._found, self._warn)
                self._recordings[file] = matcher
            else:
                self._unwanted.add(file)
        return self._recordings.get(file)

    def _clock(self) -> float:
        return round(monotonic() - self._started, 6)

    def _error(self, line: int, message: str) -> EarbenchError:
        return EarbenchError(f"{self._name}, line {line}: {message}")


def _decode(line: bytes) -> dict[str, Any] | None:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None
