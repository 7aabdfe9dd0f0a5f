"""Turning what a program wrote into events."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from earbench.core.events import Events
from earbench.errors import EarbenchError
from earbench.formats import (
    Annotations,
    events_from_records,
    join_recordings,
    parse_annotations,
    read_as_estimate,
)
from earbench.formats.corpus.copies import ResultFile, spell_alike
from earbench.formats.fields.failures import reported_failure

if TYPE_CHECKING:
    from regex import Pattern

_REGEX_TIMEOUT_S = 10


@dataclass(frozen=True)
class Reader:
    """How a tool's results are read. `label` is given to those that have none."""

    columns: Mapping[str, str] = field(default_factory=dict)
    regex: "Pattern[str] | None" = None
    label: str | None = None

    def read(self, content: bytes, name: str) -> Annotations:
        """Read one stream or file, or raise `EarbenchError` naming it."""
        if self.regex is None:
            read = read_as_estimate(
                lambda chosen: parse_annotations(content, name=name, columns=chosen), self.columns
            )
            # Otherwise a tool that failed would pass every test that expects no events.
            if not len(read.events) and (failure := reported_failure(read.notes)):
                raise EarbenchError(failure)
            return read
        text = content.decode(errors="replace").replace("\r\n", "\n")
        try:
            records = [x.groupdict() for x in self.regex.finditer(text, timeout=_REGEX_TIMEOUT_S)]
        except TimeoutError:
            raise EarbenchError(
                f"{name}: `result_regex` took over {_REGEX_TIMEOUT_S} s. "
                "Remove repeats within repeats."
            ) from None
        events = events_from_records(records, name=name, columns=self.columns or None)
        recordings = tuple(file for file in dict.fromkeys(events.file) if file)
        return Annotations(events, "regex", recordings, {}, ())

    def finish(self, events: Events) -> Events:
        """Make one recording's events independent of what the recording was called."""
        if not len(events):
            return events
        if self.label is not None:
            events = replace(
                events, label=np.where(events.label.astype(bool), events.label, self.label)
            )
        return events.with_text("file", None)

    def definition(self) -> dict[str, object]:
        """Return the settings as JSON data."""
        pattern = self.regex and self.regex.pattern
        return {"columns": dict(self.columns), "result_regex": pattern, "label": self.label}


def by_recording(
    named: list[tuple[str, ResultFile]], recordings: list[str]
) -> tuple[dict[str, list[ResultFile]], set[str]]:
    """Share out results, named as a tool names them. Also return the names that fit nothing."""
    spellings = spell_alike([file for _, file in named], [name for name, _ in named])
    joined = join_recordings(recordings, dict.fromkeys(spellings))
    found: dict[str, list[ResultFile]] = {}
    strays = set()
    for spelling, (name, file) in zip(spellings, named, strict=True):
        if spelling in joined:
            found.setdefault(joined[spelling], []).append(file)
        else:
            strays.add(name)
    return found, strays
