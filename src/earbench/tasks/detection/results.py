"""Turning what a tool returned, printed or wrote into events.

One start of a program may leave results in several files, in several formats, and about several
recordings. They are shared out by the recordings' names, and what is there twice counts once.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from earbench.core.events import Events
from earbench.errors import EarbenchError, some
from earbench.formats import (
    Annotations,
    events_from_records,
    is_side_file,
    join_recordings,
    parse_annotations,
    read_as_estimate,
    split_by_recording,
)
from earbench.formats.corpus.copies import DoubledError, ResultFile, spell_alike, without_copies
from earbench.formats.corpus.folders import may_hold_annotations
from earbench.formats.fields.failures import reported_failure
from earbench.runs import Problem
from earbench.tools.reading import UnattributedResultsError, Written
from earbench.tools.tool import Output, Workspace

if TYPE_CHECKING:
    from regex import Pattern

_REGEX_TIMEOUT_S = 10
_CHOOSE_RESULTS = "Make `result_pattern` match only one of them."

# A result file's name, or None for a stream, with what it holds.
_Table = tuple[str | None, Annotations]


@dataclass(frozen=True)
class EventReader:
    """How a tool's results are read. `label` is given to those that have none."""

    columns: Mapping[str, str] = field(default_factory=dict)
    regex: "Pattern[str] | None" = None
    label: str | None = None

    @property
    def conversion(self) -> Callable[[Any], Events]:
        """Makes events of whatever a Python tool may return."""
        columns = self.columns or None
        return partial(events_from_records, name="what the tool returned", columns=columns)

    def read_value(self, value: Events) -> Events:
        """Return a Python tool's events."""
        return self.finish(value)

    def read_written(self, written: Written, workspace: Workspace) -> list[Output]:
        """Return the events that a program found in each recording."""
        # Files that `result_pattern` leaves out, although they may hold results.
        unmatched: list[str] = []

        def is_wanted(name: str) -> bool:
            if not written.is_result(name) and may_hold_annotations(name):
                unmatched.append(name)
            return written.is_result(name)

        tables: list[_Table] = []
        if written.stream:
            tables.append((None, self.read(written.stream[1], written.stream[0])))
        if written.pattern:
            files = list(written.fetch(is_wanted))
            # A pattern such as *.csv also catches the settings that a tool saves beside results.
            files = [x for x in files if not is_side_file(Path(x[0]).name)] or files
            tables += [(name, self.read(content, name)) for name, content in files]
        if unmatched and not tables:
            self._refuse_missed_results(written, unmatched)
        return [self._pooled(*share) for share in _share_out(tables, written, unmatched)]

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

    def _refuse_missed_results(self, written: Written, unmatched: list[str]) -> None:
        """Stop if `result_pattern` matched nothing, although the program wrote a file of events."""
        for name, content in written.fetch(set(unmatched).__contains__):
            try:
                events = self.read(content, name).events
            except EarbenchError:
                continue  # such as a log, or features
            if len(events):
                raise EarbenchError(
                    f"`result_pattern` is {written.pattern!r}, which does not match {name}, "
                    "where the tool wrote events. Make it match that file."
                )

    def _pooled(self, files: list[ResultFile], notes: tuple[str, ...]) -> Output:
        try:
            events = Events.concatenate(without_copies(files, _CHOOSE_RESULTS))
        except DoubledError as error:
            return Output(error=Problem("input", str(error)))
        return Output(self.finish(events), warnings=notes)


def _share_out(
    tables: list[_Table], written: Written, unmatched: list[str]
) -> list[tuple[list[ResultFile], tuple[str, ...]]]:
    """Return the results and warnings of each recording."""
    notes = tuple(note for _, table in tables for note in table.notes)
    names, stream = written.recordings, written.stream[0] if written.stream else "stream"
    absence = "the tool wrote no result file for it, which counts as no events."
    if unmatched:
        absence += f" `result_pattern` does not match {some(sorted(unmatched))}, which it wrote."
    absent = (*notes, absence)
    if len(names) == 1 and all(len(table.recordings) < 2 for _, table in tables):
        files = [ResultFile(Path(file or stream), x.format, x.events) for file, x in tables]
        return [(files, notes if tables else absent)]
    named: list[tuple[str, ResultFile]] = []
    for file, table in tables:
        if file is None and len(table.events) and not table.recordings:
            raise UnattributedResultsError(
                "with `per: folder`, results on a stream need a column that names the file."
            )
        if file or table.recordings:
            path = Path(file or stream)
            split = split_by_recording(table, path)
            named += [(name, ResultFile(path, table.format, split[name])) for name in split]
    found, strays = _by_recording(named, names)
    lost = [name for name, part in named if len(part.events) and name in strays]
    if lost and written.per_folder:
        raise UnattributedResultsError(
            f"results for {lost[0]!r} fit no recording. With `per: folder`, name each result "
            "file after its recording, or add a column that names the file."
        )
    if lost and not found:
        notes += (f"its results name only other recordings, such as {lost[0]!r}.",)
    # A table of many recordings has no rows for one in which nothing was heard.
    is_complete = bool(written.stream) or any(len(table.recordings) > 1 for _, table in tables)
    return [
        (found.get(name, []), notes if name in found or is_complete else absent) for name in names
    ]


def _by_recording(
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
