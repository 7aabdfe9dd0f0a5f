"""Showing the error of a tool that cannot start once, instead of once for each recording."""

from collections import Counter
from collections.abc import Sequence

from earbench.report import words
from earbench.runs import CaseRecord

# Up to this many equal errors are all shown, as their stderr may differ.
_MOST_REPEATED_ERRORS = 3


def fold_repeats(cases: Sequence[CaseRecord]) -> tuple[list[CaseRecord], dict[str, str]]:
    """Keep only the first case of each tool that cannot start, or that breaks alike on every case.

    Also return, by the id of such a first case, a sentence that counts the others.
    """
    working = {(case.tool, case.target) for case in cases if not case.error}
    errors = Counter((x.tool, x.target, x.error.message) for x in cases if x.error)
    kept: list[CaseRecord] = []
    firsts: dict[object, str] = {}
    repeats: Counter[str] = Counter()
    for case in cases:
        if case.error and case.error.blame == "tool":
            fault = case.tool, case.target, case.error.message
            always_fails = fault[:2] not in working and errors[fault] > _MOST_REPEATED_ERRORS
            if case.error.cannot_start or always_fails:
                if fault in firsts:
                    repeats[firsts[fault]] += 1
                    continue
                firsts[fault] = case.id
        kept.append(case)
    notes = {
        first: f"The same for {words.plural(count, 'more case')}."
        for first, count in repeats.items()
    }
    return kept, notes
