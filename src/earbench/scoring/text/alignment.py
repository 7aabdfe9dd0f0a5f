"""Aligning two normalised texts by the fewest edits.

Several alignments may be equally short, and then differ in their kinds of error. RapidFuzz chooses
among them here as it does for jiwer, so the counts are jiwer's. Its memory grows with the length of
the texts, and its time with the product of their lengths.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from heapq import nsmallest
from typing import Any, NamedTuple

from rapidfuzz.distance import Levenshtein

from earbench.core.details.transcripts import Confused, Stretch
from earbench.errors import EarbenchError

# About 18 hours of speech.
MOST_CHARACTERS = 1_000_000

# A word that was said and the word that was heard for it. One of them may be empty.
Mistake = tuple[str, str]


class Counts(NamedTuple):
    """What one utterance adds to the totals. `words` and `characters` are those that were said."""

    words: int
    substitutions: int
    deletions: int
    insertions: int
    characters: int
    character_errors: int

    @property
    def errors(self) -> int:
        """The number of words that are wrong, lost or added."""
        return self.substitutions + self.deletions + self.insertions


def require_alignable(text: str, what: str) -> None:
    """Refuse a text that would take minutes to align."""
    if len(text) > MOST_CHARACTERS:
        raise EarbenchError(
            f"{what} has {len(text):,} characters, and one recording's may have "
            f"{MOST_CHARACTERS:,}. Split it into utterances."
        )


def count_errors(said: str, heard: str, mistakes: list[Mistake] | None = None) -> Counts:
    """Count the edits that turn what was said into what was heard, and add each to `mistakes`.

    >>> count_errors("the cat sat down", "a cat sat")
    Counts(words=4, substitutions=1, deletions=1, insertions=0, characters=16, character_errors=8)
    """
    true = said.split()
    if said == heard:
        return Counts(len(true), 0, 0, 0, len(said), 0)
    found = heard.split()
    note = ([] if mistakes is None else mistakes).append
    substitutions = deletions = insertions = 0
    edits: Any = Levenshtein.editops(true, found).as_list()
    for kind, at, heard_at in edits:
        if kind == "replace":
            substitutions += 1
            note((true[at], found[heard_at]))
        elif kind == "delete":
            deletions += 1
            note((true[at], ""))
        else:
            insertions += 1
            note(("", found[heard_at]))
    character_errors = Levenshtein.distance(said, heard)
    return Counts(len(true), substitutions, deletions, insertions, len(said), character_errors)


def align(said: str, heard: str) -> list[Stretch]:
    """Cut two texts into stretches that agree, and stretches with one kind of error.

    >>> [tuple(stretch) for stretch in align("the cat sat down", "a cat sat")]
    [('the', 'a'), ('cat sat', None), ('down', '')]
    """
    true, found = said.split(), heard.split()
    return [
        Stretch(" ".join(true[a:b]), None if kind == "equal" else " ".join(found[c:d]))
        for kind, a, b, c, d in Levenshtein.opcodes(true, found).as_list()
    ]


def mistakes_in(alignment: Iterable[Sequence[Any]]) -> list[Mistake]:
    """Return the mistakes of an alignment, word by word."""
    mistakes: list[Mistake] = []
    for said, heard in alignment:
        if heard is not None:
            true, found = said.split(), heard.split()
            mistakes += zip(true or [""] * len(found), found or [""] * len(true), strict=True)
    return mistakes


def commonest(mistakes: Counter[Mistake], most: int) -> list[Confused]:
    """Return the `most` commonest substitutions, then deletions, then insertions."""
    kinds: tuple[list[tuple[int, str, str]], ...] = [], [], []
    for (said, heard), count in mistakes.items():
        kinds[2 if not said else 1 if not heard else 0].append((-count, said, heard))
    return [
        Confused(said, heard, -count)
        for kind in kinds
        for count, said, heard in nsmallest(most, kind)
    ]
