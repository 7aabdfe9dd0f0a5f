"""What both benchmarks judge: for each query and reference, the true and the found occurrences."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

Span = tuple[float, float]
Counts = Mapping[str, float]

# The queries that only a tool names are pooled as one recording. Every tool then has the same
# recordings, and `compare`, which keeps the shared ones, loses no false match.
_UNANNOTATED = "(queries without annotations)"


class Occurrence(NamedTuple):
    """A reference that is heard in a query. The spans are None where a file gives no times."""

    query: str
    reference: str
    in_query: Span | None = None
    in_reference: Span | None = None
    # Only Pexeso's annotations have these: seconds of the reference in one of the query, and what
    # was done to the sound.
    tempo: float = 1.0
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Pair:
    """One query and one reference that either side names."""

    query: str
    truth: list[Occurrence] = field(default_factory=list)
    found: list[Occurrence] = field(default_factory=list)


def pairs_of(truth: Iterable[Occurrence], found: Iterable[Occurrence]) -> list[Pair]:
    """Group both sides by query and reference, keeping the order of their rows."""
    pairs: dict[tuple[str, str], Pair] = {}
    for row in truth:
        pairs.setdefault((row.query, row.reference), Pair(row.query)).truth.append(row)
    for row in found:
        pairs.setdefault((row.query, row.reference), Pair(row.query)).found.append(row)
    return list(pairs.values())


def sum_by_query(
    counts: Iterable[tuple[str, Counts]], annotated: Sequence[str]
) -> list[tuple[str, Counts]]:
    """Add up the counts of each annotated query, and last those of all other queries."""
    totals: dict[str, Counter[str]] = {name: Counter() for name in (*annotated, _UNANNOTATED)}
    for query, own in counts:
        totals.get(query, totals[_UNANNOTATED]).update(own)
    return list(totals.items())
