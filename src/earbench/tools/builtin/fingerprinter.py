"""`builtin: fingerprint`: earbench's own fingerprinter as a tool under test."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from earbench.core.events import Event, Events
from earbench.errors import AudioError
from earbench.fingerprint import MIN_SCORE, Index

_EXTRAS = ("reference_start", "reference_end", "speed", "pitch_cents")


def store(references: Sequence[Path], index: Path) -> None:
    """Store the references in the folder `index`. One that cannot be read is an error."""
    # The folder may have held another index before.
    _opened.cache_clear()
    with Index(index) as opened:
        errors = [outcome.error for outcome in opened.store(references) if outcome.error]
    if errors:
        raise AudioError("\n".join(errors))


def delete(references: Sequence[Path], index: Path) -> None:
    """Take references out of the index."""
    _opened(index).delete(references)


def detect(path: Path, *, index: Path, min_score: float = MIN_SCORE) -> Events:
    """Find the references in a recording, best first. A label is a reference's path."""
    return Events.of(
        Event(
            match.start,
            match.end,
            label=match.path,
            score=match.score,
            extra={name: getattr(match, name) for name in _EXTRAS},
        )
        for match in _opened(index).query(path, min_score=min_score)
    )


@lru_cache(maxsize=4)
def _opened(index: Path) -> Index:
    return Index(index, create=False)
