"""The verdict on a `sequence`."""

from typing import NamedTuple

from earbench.core.descriptions import short_number
from earbench.core.events import fold
from earbench.errors import suggest
from earbench.tasks.detection.expectations.model import SequenceExpectation
from earbench.tasks.detection.expectations.results import Results


class SequenceVerdict(NamedTuple):
    """`box` marks the moment at which the best attempt broke; `results` are those involved."""

    passed: bool
    reason: str
    box: list[float | None] | None
    results: list[int]


def judge_sequence(expectation: SequenceExpectation, results: Results) -> SequenceVerdict:
    """Search the results, and say why if the pattern did not occur as often as it should."""
    search = expectation.sequence.search(results.events, results.names())
    found, count = len(search.members), expectation.count
    members = [result for match in search.members for result in match]
    holds = count.accepts(found) if count else found > 0
    if holds == expectation.match:
        return SequenceVerdict(True, "", None, members)
    reason = "it never occurs"
    if found:
        start, end = map(short_number, (search.matches.start.item(0), search.matches.end.item(0)))
        reason = (
            f"it occurs {'once,' if found == 1 else f'{found} times, first'} at {start}–{end} s"
        )
    if count and not holds:
        reason += f", which {count.explain_miss(found)}"
    if holds or (count and found > count.high):
        return SequenceVerdict(False, reason, None, members)
    misspelt = _misspelling(expectation.sequence.labels, set(results.heard))
    if not (attempt := search.best_attempt):
        reason += "" if found else f"; no result even begins it{misspelt}"
        return SequenceVerdict(False, reason, None, members)
    reason += f"; the best {'other ' if found else ''}attempt {attempt.reason}{misspelt}"
    breaker = [] if attempt.broken_by is None else [attempt.broken_by]
    box = [attempt.time, attempt.time, None, None]
    return SequenceVerdict(False, reason, box, [*breaker, *attempt.members])


def _misspelling(labels: tuple[str, ...], heard: set[str]) -> str:
    """Point out a label that no result has, if one that the pattern lacks is spelt nearly so."""
    others = heard.difference(map(fold, labels))
    for label in labels:
        if fold(label) not in heard and (hint := suggest(label, others)).startswith("Did"):
            return f"; no result is labelled {label!r}. {hint}"
    return ""
