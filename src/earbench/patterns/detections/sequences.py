"""One pattern looked for in the events of a recording: a suite's `sequence`, and songs.

Tokens follow the matcher's rules. What differs is that an event may count as several names, that
`max_gap` is the silence within one attempt, and that a failure is explained.
"""

import math
from collections import abc
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from earbench.core.events import Events, fold, label_lists
from earbench.errors import EarbenchError
from earbench.patterns.detections.attempts import Attempt, Names, Scan
from earbench.patterns.detections.calls import bounding_events, merge_calls, timed_rows_by_file
from earbench.patterns.notation import parse_tokens
from earbench.patterns.tokens import Kind, Token

_MOST_STEPS_SHOWN = 6


@dataclass(frozen=True)
class BestAttempt:
    """The attempt that got furthest without matching."""

    members: list[int]
    """The positions of the events that it had taken."""
    completed: int
    """How many tokens it completed."""
    broken_by: int | None
    """The position of the event that broke it; None for silence and for the end."""
    time: float
    """When it broke, in seconds."""
    reason: str


@dataclass(frozen=True)
class SequenceSearch:
    """What `Sequence.search` found."""

    matches: Events
    """The box around each match's members, with their mean score, in order of time."""
    members: list[list[int]]
    """The positions of each match's events."""
    best_attempt: BestAttempt | None
    """None if no attempt failed. One that took no event does not count."""


@dataclass(frozen=True)
class Sequence:
    """A pattern over labels, such as `(owl) -> (owl) -> [frog, cricket]`."""

    text: str
    tokens: tuple[Token, ...] = field(repr=False)
    max_gap: float | None = None
    """The longest silence allowed between the calls of a match, in seconds."""
    strict: bool = False
    """Whether a label that the pattern does not name breaks a match."""

    @classmethod
    def parse(cls, text: str, *, max_gap: float | None = None, strict: bool = False) -> Self:
        """Read the notation, or raise `EarbenchError` with the column of the mistake.

        `max_gap` and `strict` are the keys that go with `sequence` in a suite.

        >>> Sequence.parse("(owl) -> [frog, cricket]").labels
        ('owl', 'frog', 'cricket')
        """
        tokens = parse_tokens(text)
        if not tokens:
            raise EarbenchError("the pattern is empty. Write one such as (owl) -> (owl).")
        if tokens[0].kind is Kind.RELEASE:
            raise EarbenchError(
                f"column 1: a match begins with the start of a call, and {tokens[0]} is an end. "
                f"Did you mean ({tokens[0]}?"
            )
        if max_gap is not None and not max_gap >= 0:
            raise EarbenchError(f"max_gap is in seconds, and cannot be {max_gap:g}.")
        return cls(text.strip(), tokens, max_gap, strict)

    @property
    def labels(self) -> tuple[str, ...]:
        """The names that it uses, once each, as written."""
        spellings: dict[str, str] = {}
        for token in self.tokens:
            for name in token.inputs:
                spellings.setdefault(fold(name), name)
        return tuple(spellings.values())

    def search(
        self, events: Events, names: abc.Sequence[abc.Collection[str]] | None = None
    ) -> SequenceSearch:
        """Find the matches, which never overlap or span two files.

        `names[i]`, if given, holds the folded labels that event i counts as.
        """
        inputs = self._inputs(_own_names(events) if names is None else names)
        max_gap = math.inf if self.max_gap is None else self.max_gap
        members: list[list[int]] = []
        best: Attempt | None = None
        for rows in timed_rows_by_file(events).values():
            calls = merge_calls(events, [(at, inputs[at]) for at in rows if inputs[at]])
            for attempt in Scan(self.tokens, calls, max_gap).attempts():
                if attempt.completed == len(self.tokens):
                    members.append(attempt.members())
                elif best is None or attempt.progress > best.progress:
                    best = attempt
        explained = self._explain(best, events) if best else None
        return SequenceSearch(bounding_events(events, members), members, explained)

    def _inputs(self, names: abc.Sequence[abc.Collection[str]]) -> list[Names]:
        """Return what each event counts as here; nothing, if it is to be ignored."""
        named = set(map(fold, self.labels))
        known: dict[frozenset[str], Names] = {}
        inputs = []
        for own in map(frozenset, names):
            if own not in known:
                others = (own or {""}) if self.strict else ()
                known[own] = tuple(sorted(own & named or others))
            inputs.append(known[own])
        return inputs

    def _explain(self, attempt: Attempt, events: Events) -> BestAttempt:
        steps = [str(token) for token in self.tokens[: attempt.completed]]
        if len(steps) > _MOST_STEPS_SHOWN:
            steps[2:-3] = ["..."]
        noun = "steps" if len(self.tokens) > 1 else "step"
        got = f"got {attempt.completed} of {len(self.tokens)} {noun}"
        if steps:
            got += f", {' -> '.join(steps)}"
        waiting = self.tokens[attempt.completed]
        if attempt.partial:
            heard = [name for name in waiting.inputs if fold(name) in attempt.partial]
            apart = ", never all at once" if len(heard) == len(waiting.inputs) else ""
            got += f", with {' and '.join(map(repr, heard))} of {waiting}{apart}"
        breaker, time = None, attempt.latest_end
        if attempt.broken_by:
            call, pressed = attempt.broken_by
            breaker, time = call.members[0], call.start if pressed else call.end
            label = events.label[breaker]
            what = repr(label) if label else "an unlabelled event"
            then = f"{what} {'came' if pressed else 'ended'} at {_seconds(time)}"
        elif attempt.silence is not None and self.max_gap is not None:
            time += self.max_gap
            then = f"{_seconds(attempt.silence)} of silence (max_gap is {_seconds(self.max_gap)})"
        else:
            then = f"nothing more after {_seconds(time)}"
        reason = f"{got}, then {then}"
        if any(len(call.members) > 1 for call in attempt.calls):
            reason += "; overlapping events of one label are one call"
        return BestAttempt(attempt.members(), attempt.completed, breaker, time, reason)


def find_songs(events: Events, songs: abc.Mapping[str, Sequence]) -> Events:
    """Turn syllables into songs, labelled by the keys and in order of time.

    Each song is looked for by itself, so two of them may share a syllable.

    >>> from earbench.formats import read_annotations
    >>> calls = read_annotations("truth.txt").events
    >>> songs = find_songs(calls, {"duet": Sequence.parse("(owl) -> (owl)", max_gap=2)})
    >>> [(song.label, song.start, song.end) for song in songs]
    [('duet', 1.0, 4.0)]
    """
    names = _own_names(events)
    found = Events.concatenate(
        [song.search(events, names).matches.with_text("label", key) for key, song in songs.items()]
    )
    files = np.array([file or "" for file in found.file.tolist()], dtype=str)
    return found.select(np.lexsort((found.end, found.start, files)))


def _own_names(events: Events) -> list[tuple[str, ...]]:
    return [tuple(map(fold, labels)) for labels in label_lists(events)]


def _seconds(value: float) -> str:
    return f"{round(value, 3) or value:.10g} s"
