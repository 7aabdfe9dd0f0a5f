"""Telling whether several result files hold the same detections, or different ones.

Many tools write each detection in two or more formats, which must count once. Others write one file
for each species or channel, which must add up. The files' content decides, and where it cannot,
they are refused. Rows within one file are never compared with each other.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from earbench.core.events import NO_EVENTS, Events, Floats, Indices, Mask, fold
from earbench.core.pairing import UNPAIRED, enlarge_matching, expand_windows
from earbench.errors import EarbenchError
from earbench.formats.corpus.joining import join_recordings
from earbench.formats.corpus.recordings import recording_name

# Detections of two files that come this close may be the same sound.
_NEAR_S = 0.05
_BAND_TOLERANCE = 0.01
# In long recordings, this share of a time is more than its last decimal place.
_SINGLE_PRECISION = 2e-7
_MOST_PAIRS = 1_000_000
_OTHER_NAMES = re.compile(r"(scientific|common|species)[ _]?(name|code)|source_label", re.I)
_CHANNEL_IN_NAME = re.compile(
    r"(?<![a-z])(?:(?:ch|chan|channel|mic|track)[ _.-]?\d+|left|right|[lr])(?![a-z0-9])", re.I
)


class DoubledError(EarbenchError):
    """Two files may hold the same detections, but are not simply copies of each other."""


@dataclass(frozen=True, eq=False)
class ResultFile:
    """The events that one file, or one output stream, has for one recording."""

    path: Path
    format: str
    events: Events

    @cached_property
    def kind(self) -> tuple[str, str]:
        """Its format and its ending, which all files of one kind of output share."""
        return self.format, self.path.suffix.lower()

    @cached_property
    def labels(self) -> list[str]:
        """Each event's label in a plain spelling, or "" if it has none."""
        return [fold(str(label)) if label else "" for label in self.events.label.tolist()]

    @cached_property
    def label_set(self) -> frozenset[str]:
        """The labels that occur."""
        return frozenset(self.labels)

    @cached_property
    def channels(self) -> frozenset[str]:
        """The channels that its rows name, if they do."""
        columns = [x for name, x in self.events.extra.items() if name.lower() == "channel"]
        return frozenset(str(x) for column in columns for x in column.tolist() if x is not None)

    @cached_property
    def other_names(self) -> dict[str, set[str]]:
        """For each label, how other formats may spell it: a Latin name, a code, or both names."""
        columns = [x for name, x in self.events.extra.items() if _OTHER_NAMES.fullmatch(name)]
        names: dict[str, set[str]] = {}
        for label, *others in set(zip(self.labels, *(map(str, x) for x in columns), strict=True)):
            spellings = [label, *(other for other in others if other != "None")]
            if len(halves := re.split("_|, ", label)) == 2 and " " in halves[0]:
                spellings += halves
            names.setdefault(label, set()).update(re.sub(r"[\W_]", "", fold(x)) for x in spellings)
        return {label: spellings - {""} for label, spellings in names.items()}

    @cached_property
    def richness(self) -> tuple[bool | float, ...]:
        """Ranks duplicates: by having labels, scores, ends, frequencies, and more decimals."""
        events = self.events
        return (
            self.label_set != {""},
            bool(np.isfinite(events.score).any()),
            bool((events.end > events.start).any()),
            bool(np.isfinite(events.high).any()),
            -_rounding_step(events.start),
        )


def without_copies(files: Sequence[ResultFile], advice: str) -> list[Events]:
    """Return the events of each of one recording's files, with none for a duplicate of another.

    The richest of the duplicates is kept, and gains the others' extra columns. Raise
    `DoubledError`, ending with `advice`, if two files overlap without being duplicates.
    """
    counted = [file.events for file in files]
    if len(files) < 2:
        return counted
    kept: list[int] = []
    filled = [number for number, file in enumerate(files) if len(file.events)]
    for number in sorted(filled, key=lambda n: files[n].richness, reverse=True):
        for original in kept:
            rows = _rows_if_duplicate(files[original], files[number], advice)
            if rows is not None:
                extra = {**counted[number].select(rows).extra, **counted[original].extra}
                counted[original] = replace(counted[original], extra=extra)
                counted[number] = NO_EVENTS
                break
        else:
            kept.append(number)
    return counted


def spell_alike(files: Sequence[ResultFile], recordings: Sequence[str]) -> list[str]:
    """Rename recordings where a tool's output formats each name the same one differently."""
    by_kind: dict[tuple[str, str], dict[str, ResultFile]] = {}
    for file, name in zip(files, recordings, strict=True):
        by_kind.setdefault(file.kind, {})[name] = file
    known: dict[str, ResultFile] = {}
    renamed: dict[str, str] = {}
    for named in sorted(by_kind.values(), key=len, reverse=True):
        new = [name for name in named if name not in known and name not in renamed]
        try:
            joined = join_recordings(known, named) if known and new else {}
        except EarbenchError:
            # Joining them to the recordings will say what is ambiguous.
            joined = {}
        for name in new:
            if name in joined and _are_same_output(known[joined[name]], named[name]):
                renamed[name] = joined[name]
            else:
                known[name] = named[name]
    return [renamed.get(name, name) for name in recordings]


def _are_same_output(one: ResultFile, other: ResultFile) -> bool:
    if recording_name(one.path) == recording_name(other.path):
        return True
    labels = _translated_labels(one, other)
    return len(one.events) > 0 and _same_rows(one, other, labels) is not None


def _rows_if_duplicate(one: ResultFile, other: ResultFile, advice: str) -> Indices | None:
    """Return the row of `other` for each row of `one`, or None if both files should count."""
    is_same_kind, is_as_long = one.kind == other.kind, len(one.events) == len(other.events)
    if is_same_kind and not is_as_long and one.label_set.isdisjoint(other.label_set):
        return None
    if _are_of_other_channels(one, other):
        return None
    labels = _translated_labels(one, other)
    is_named_alike = recording_name(one.path) == recording_name(other.path)
    rows = _same_rows(one, other, labels)
    if rows is not None:
        # Without labels, owl.txt and frog.txt may rightly hold the same times.
        if not is_same_kind or is_named_alike or one.label_set != {""}:
            return rows
        problem = "have the same times and no labels"
    elif shared := one.label_set.intersection(labels):
        may_be_copy = not is_same_kind and (is_as_long or is_named_alike)
        if not may_be_copy and not any(_overlap(one, other, labels, label) for label in shared):
            return None
        problem = "have results of one label for one recording, and are not copies of each other"
    elif _may_differ_only_in_labels(one, other):
        problem = "have results at the same times under different labels"
    else:
        return None
    raise DoubledError(
        f"{one.path} and {other.path} {problem}, so a detection could count twice. {advice}"
    )


def _are_of_other_channels(one: ResultFile, other: ResultFile) -> bool:
    """Tell by a column, or else by the names. Each format numbers channels in its own way."""
    if one.kind != other.kind:
        return False
    if one.channels and other.channels and one.channels.isdisjoint(other.channels):
        return True
    names = str(one.path), str(other.path)
    return names[0] != names[1] and len({_CHANNEL_IN_NAME.sub("/", name) for name in names}) == 1


def _translated_labels(one: ResultFile, other: ResultFile) -> list[str]:
    """Return the labels of `other`, spelt as in `one` where they name the same thing."""
    if one.kind == other.kind or other.label_set <= one.label_set:
        return other.labels
    by_name = {name: label for label, names in sorted(one.other_names.items()) for name in names}
    spelling = {
        label: next((by_name[name] for name in sorted(names) if name in by_name), label)
        for label, names in other.other_names.items()
        if label not in one.label_set
    }
    return [spelling.get(label, label) for label in other.labels]


def _same_rows(one: ResultFile, other: ResultFile, labels: list[str] | None) -> Indices | None:
    """Pair every row of `one` with a row of `other` that differs only by rounding, if possible.

    `labels` are those of `other`. They are ignored if they are None, or if either file has none.
    """
    count = len(one.events)
    if count != len(other.events):
        return None
    if labels is None or frozenset([""]) in (one.label_set, other.label_set):
        ours = theirs = np.zeros(count, np.intp)
    else:
        ours, theirs = np.unique([*one.labels, *labels], return_inverse=True)[1].reshape(2, count)
    rounding = _Rounding.of(one.events, other.events)
    # Most tools write every format in one order.
    if (ours == theirs).all() and rounding.agree(one.events, other.events).all():
        return np.arange(count)
    # NumPy sorts and searches complex numbers by their real part first: by label, then by start.
    keys = ours + 1j * np.nan_to_num(one.events.start)
    other_keys = theirs + 1j * np.nan_to_num(other.events.start)
    order = np.argsort(other_keys)
    margin = 2 * rounding.time_step + _SINGLE_PRECISION * np.abs(np.nan_to_num(one.events.start))
    first, stop = np.searchsorted(other_keys[order], [keys - 1j * margin, keys + 1j * margin])
    if (stop <= first).any() or (stop - first).sum() > _MOST_PAIRS + 10 * count:
        return None
    left, right = expand_windows(first, stop)
    right = order[right]
    events, other_events = replace(one.events, extra={}), replace(other.events, extra={})
    agree = rounding.agree(events.select(left), other_events.select(right))
    options: list[list[int]] = [[] for _ in range(count)]
    for row, other_row in zip(left[agree].tolist(), right[agree].tolist(), strict=True):
        options[row].append(other_row)
    partner = [UNPAIRED] * count
    enlarge_matching(options, partner, [UNPAIRED] * count)
    return None if UNPAIRED in partner else np.array(partner, np.intp)


@dataclass(frozen=True)
class _Rounding:
    """How coarsely the coarser of two files writes its numbers."""

    time_step: float
    score_step: float
    # False if either file has only onsets.
    has_ends: bool

    @classmethod
    def of(cls, *files: Events) -> Self:
        return cls(
            max(_rounding_step(np.concatenate([x.start, x.end])) for x in files),
            max(_rounding_step(x.score) for x in files),
            all((x.end > x.start).any() for x in files),
        )

    def agree(self, one: Events, other: Events) -> Mask:
        """Say of each pair of rows whether they differ only by rounding, in all that both state."""
        slack = _SINGLE_PRECISION * np.abs(one.start)
        band_slack = 1 + _BAND_TOLERANCE * one.high
        differs: Mask = (
            (np.isnan(one.start) != np.isnan(other.start))
            | (np.abs(one.start - other.start) > 0.999 * self.time_step + slack)
            # An end may be the sum of a rounded start and a rounded duration.
            | (self.has_ends & (np.abs(one.end - other.end) > 1.001 * self.time_step + slack))
            | (np.abs(one.score - other.score) > 0.999 * self.score_step)
            | (np.abs(one.low - other.low) > band_slack)
            | (np.abs(one.high - other.high) > band_slack)
        )
        return ~differs


def _rounding_step(values: Floats) -> float:
    """Return the last decimal place that the values use, from 0.1 to 0.0001."""
    for step in (0.1, 0.01, 0.001):
        steps = values / step
        if not (np.abs(steps - np.round(steps)) > 1e-4).any():
            return step
    return 0.0001


def _may_differ_only_in_labels(one: ResultFile, other: ResultFile) -> bool:
    """Whether the files may hold the same detections under different names for the labels.

    Two species may truly share every window, but their files are then of one kind and their scores
    differ.
    """
    if one.kind != other.kind and recording_name(one.path) == recording_name(other.path):
        return _overlap(one, other, other.labels, None)
    if _same_rows(one, other, None) is None:
        return False
    scores = [file.events.score[np.isfinite(file.events.score)] for file in (one, other)]
    return one.kind != other.kind or all(len(np.unique(values)) > 1 for values in scores)


def _overlap(one: ResultFile, other: ResultFile, labels: list[str], label: str | None) -> bool:
    """Whether an event of `one` may be the same sound as one of `other`, among those of a label."""
    ours, theirs = one.events, other.events
    if label is not None:
        ours = ours.select(np.array(one.labels) == label)
        theirs = theirs.select(np.array(labels) == label)
    if ours.high.max() <= theirs.low.min() or theirs.high.max() <= ours.low.min():
        return False
    if np.isnan(ours.start).any() or np.isnan(theirs.start).any():
        return True
    (starts, ends), (other_starts, other_ends) = _spans(ours), _spans(theirs)
    order = np.argsort(starts)
    latest_end = np.concatenate([[-np.inf], np.maximum.accumulate(ends[order])])
    begun_before = np.searchsorted(starts[order], other_ends - 1e-9)
    return bool((latest_end[begun_before] > other_starts + 1e-9).any())


def _spans(events: Events) -> tuple[Floats, Floats]:
    """Return starts and ends, with points widened. Windows that merely touch do not overlap."""
    margin = np.where(events.end > events.start, 0, _NEAR_S / 2)
    return events.start - margin, np.fmax(events.end, events.start) + margin
