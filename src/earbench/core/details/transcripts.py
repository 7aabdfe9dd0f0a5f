"""What a recogniser heard against what was said, and who a diarizer thought was speaking."""

from dataclasses import dataclass
from typing import NamedTuple

from earbench.core.details import TypedDetail


class Stretch(NamedTuple):
    """Words of an alignment. `heard` is None if they were heard right, and either may be empty."""

    said: str
    heard: str | None


class Confused(NamedTuple):
    """How often one word was heard for another. For a lost or added word, one is empty."""

    said: str
    heard: str
    times: int


@dataclass(frozen=True)
class WordConfusions(TypedDetail):
    """The commonest substitutions, deletions and insertions."""

    kind = "word_confusions"

    commonest: list[Confused]


@dataclass(frozen=True)
class AlignedUtterance:
    """One utterance, and where it can be heard if its recording was found."""

    name: str
    words: int
    errors: int
    alignment: list[Stretch]
    audio: str | None = None
    start: float = 0


@dataclass(frozen=True)
class Alignments(TypedDetail):
    """The utterances with the most errors, for a run that has no cases to hold them."""

    kind = "alignments"

    worst: list[AlignedUtterance]
    total: int


class Turn(NamedTuple):
    """A stretch in which one speaker talks."""

    start: float
    end: float
    speaker: str


@dataclass(frozen=True)
class Timeline:
    """Who spoke when in one recording. A found speaker who is mapped has the true one's name."""

    name: str
    der: float | None
    truth: list[Turn]
    found: list[Turn]


@dataclass(frozen=True)
class Timelines(TypedDetail):
    """The recordings in which a diarizer has the most errors."""

    kind = "timelines"

    worst: list[Timeline]
