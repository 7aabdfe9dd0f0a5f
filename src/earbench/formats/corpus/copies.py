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
from numpy.typing import NDArray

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
    """What one file, or stream, says of one recording."""

    path: Path
    format: str
    events: Events

    @cached_property
    def form(self) -> tuple[str, str]:
        """What files that were written alike have in common."""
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
    def detail(self) -> tuple[bool | float, ...]:
        """How much it says. Of several copies, the one that says the most is kept."""
        events = self.events
        return (
            self.label_set != {""},
            bool(np.isfinite(events.score).any()),
            bool((events.end > events.start).any()),
            bool(np.isfinite(events.high).any()),
            -_rounding_step(events.start),
        )


def without_copies(files: Sequence[ResultFile], advice: str) -> list[Events]:
    """Return the events that count from each of one recording's files. A copy has none.

    Raise `DoubledError`, ending with `advice`, if two files overlap in any other way.
    """
    counted = [file.events for file in files]
    if len(files) < 2:
        return counted
    kept: list[int] = []
    filled = [number for number, file in enumerate(files) if len(file.events)]
    for number in sorted(filled, key=lambda n: files[n].detail, reverse=True):
        for original in kept:
            rows = _compare(files[original], files[number], advice)
            if rows is not None:
                extra = {**counted[number].select(rows).extra, **counted[original].extra}
                counted[original] = replace(counted[original], extra=extra)
                counted[number] = NO_EVENTS
                break
        else:
            kept.append(number)
    return counted


def spell_alike(files: Sequence[ResultFile], recordings: Sequence[str]) -> list[str]:
    """Give a recording one name, where each format of its results has its own way to name it."""
    by_form: dict[tuple[str, str], dict[str, ResultFile]] = {}
    for file, name in zip(files, recordings, strict=True):
        by_form.setdefault(file.form, {})[name] = file
    known: dict[str, ResultFile] = {}
    renamed: dict[str, str] = {}
    for named in sorted(by_form.values(), key=len, reverse=True):
        new = [name for name in named if name not in known and name not in renamed]
        try:
            joined = join_recordings(known, named) if known and new else {}
        except EarbenchError:
            # Joining them to the recordings will say what is ambiguous.
            joined = {}
        for name in new:
            if name in joined and _are_one_output(known[joined[name]], named[name]):
                renamed[name] = joined[name]
            else:
                known[name] = named[name]
    return [renamed.get(name, name) for name in recordings]


def _are_one_output(one: ResultFile, other: ResultFile) -> bool:
    if recording_name(one.path) == recording_name(other.path):
        return True
    return bool(len(one.events)) and _same_rows(one, other, _labels_as_in(one, other)) is not None


def _compare(one: ResultFile, other: ResultFile, advice: str) -> Indices | None:
    """If `other` is a copy, return its row for each row of `one`. None means that they add up."""
    is_same_form, is_as_long = one.form == other.form, len(one.events) == len(other.events)
    if is_same_form and not is_as_long and one.label_set.isdisjoint(other.label_set):
        return None
    if _are_of_other_channels(one, other):
        return None
    labels = _labels_as_in(one, other)
    is_named_alike = recording_name(one.path) == recording_name(other.path)
    rows = _same_rows(one, other, labels)
    if rows is not None:
        # Without labels, owl.txt and frog.txt may rightly hold the same times.
        if not is_same_form or is_named_alike or one.label_set != {""}:
            return rows
        doubt = "have the same times and no labels"
    elif shared := one.label_set.intersection(labels):
        may_be_copy = not is_same_form and (is_as_long or is_named_alike)
        if not may_be_copy and not any(_overlap(one, other, labels, label) for label in shared):
            return None
        doubt = "have results of one label for one recording, and are not copies of each other"
    elif _may_differ_only_in_labels(one, other):
        doubt = "have results at the same times under different labels"
    else:
        return None
    raise DoubledError(
        f"{one.path} and {other.path} {doubt}, so a detection could count twice. {advice}"
    )


def _are_of_other_channels(one: ResultFile, other: ResultFile) -> bool:
    """A column says so, or else the names do. Some formats count channels from 0, some from 1."""
    if one.form != other.form:
        return False
    if one.channels and other.channels and one.channels.isdisjoint(other.channels):
        return True
    names = str(one.path), str(other.path)
    return names[0] != names[1] and len({_CHANNEL_IN_NAME.sub("/", name) for name in names}) == 1


def _labels_as_in(one: ResultFile, other: ResultFile) -> list[str]:
    """Return the labels of `other`, spelt as in `one` where they name the same thing."""
    if one.form == other.form or other.label_set <= one.label_set:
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
    keys, other_keys = (
        _by_label_and_start(ours, one.events),
        _by_label_and_start(theirs, other.events),
    )
    order = np.argsort(other_keys)
    reach = 2 * rounding.time_step + _SINGLE_PRECISION * np.abs(np.nan_to_num(one.events.start))
    first, stop = (np.searchsorted(other_keys[order], keys + 1j * side * reach) for side in (-1, 1))
    if (stop <= first).any() or (stop - first).sum() > _MOST_PAIRS + 10 * count:
        return None
    left, right = expand_windows(first, stop)
    right = order[right]
    agree = rounding.agree(_bare(one.events).select(left), _bare(other.events).select(right))
    options: list[list[int]] = [[] for _ in range(count)]
    for row, other_row in zip(left[agree].tolist(), right[agree].tolist(), strict=True):
        options[row].append(other_row)
    partner = [UNPAIRED] * count
    enlarge_matching(options, partner, [UNPAIRED] * count)
    return None if UNPAIRED in partner else np.array(partner, np.intp)


def _by_label_and_start(labels: Indices, events: Events) -> NDArray[np.complex128]:
    """NumPy sorts and searches complex numbers by their real part first."""
    return labels + 1j * np.nan_to_num(events.start)


def _bare(events: Events) -> Events:
    return replace(events, extra={})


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
    """Two species may share every window, but then their files are alike and their scores not."""
    if one.form != other.form and recording_name(one.path) == recording_name(other.path):
        return _overlap(one, other, other.labels, None)
    if _same_rows(one, other, None) is None:
        return False
    scores = [file.events.score[np.isfinite(file.events.score)] for file in (one, other)]
    return one.form != other.form or all(len(np.unique(values)) > 1 for values in scores)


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
