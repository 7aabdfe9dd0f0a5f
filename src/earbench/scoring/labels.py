"""When two labels are the same: in any letter case, and however they are spaced."""

import re
from collections.abc import Iterable

from earbench.core.events import fold

UNLABELLED = "(unlabelled)"
COLLAPSED = "any"

# pandas writes the class 3 as 3.0 once its column has had a gap.
_is_whole_number = re.compile(r"\d+[.,]0").fullmatch


def spell(label: object) -> str:
    """Return the name under which a label is shown."""
    return UNLABELLED if label is None else str(label).strip() or UNLABELLED


def label_key(label: object) -> str:
    """Return what all spellings of one label have in common."""
    name = fold(spell(label))
    return name[:-2] if _is_whole_number(name) else name


def number_labels(names: Iterable[str]) -> tuple[list[str], dict[str, int]]:
    """Return each label's first spelling, in alphabetical order, and each spelling's position."""
    folded = {name: label_key(name) for name in dict.fromkeys(names)}
    first = {key: name for name, key in reversed(folded.items())}
    position = {key: index for index, key in enumerate(sorted(first))}
    return [first[key] for key in position], {name: position[key] for name, key in folded.items()}
