"""Showing the error of a tool that cannot start once, instead of once for each recording."""

from collections import defaultdict

from earbench.report import words
from earbench.runs import Cases

# Up to this many equal errors are all shown, as their stderr may differ.
_MOST_REPEATED_ERRORS = 3


def fold_repeats(cases: Cases) -> tuple[Cases, dict[str, str]]:
    """Keep only the first case of each tool that cannot start, or that breaks alike on every case.

    Also return, by the id of such a first case, a sentence that counts the others.
    """
    broken = cases.where(status="error")
    working = cases.without(broken).grouped("tool", "target")
    # The positions in `broken` of each error of a tool.
    alike: dict[tuple[str, str, str, bool], list[int]] = defaultdict(list)
    for position, (tool, target, error) in enumerate(broken.values("tool", "target", "error")):
        if error["blame"] == "tool":
            alike[tool, target, error["message"], error["cannot_start"]].append(position)
    repeats: list[int] = []
    notes = {}
    for (tool, target, _, cannot_start), (first, *others) in alike.items():
        always_fails = (tool, target) not in working and len(others) >= _MOST_REPEATED_ERRORS
        if others and (cannot_start or always_fails):
            repeats += others
            notes[broken[first].id] = f"The same for {words.plural(len(others), 'more case')}."
    return cases.without(broken[repeats]), notes
