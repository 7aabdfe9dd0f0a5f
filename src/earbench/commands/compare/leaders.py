"""Which tool of a run is best, and whether its lead is more than chance."""

from collections.abc import Sequence

from earbench.commands.compare.figures import Gating, choose_gating, figures_of
from earbench.commands.compare.gate import DEFAULT_MAX_DROP
from earbench.commands.compare.judging import judge
from earbench.commands.compare.subjects import ComparedSubject, SubjectPair
from earbench.commands.compare.tallies import Key
from earbench.core.details.comparison import Difference
from earbench.core.subjects import Subject


def leads(pairs: Sequence[tuple[Subject, Subject]]) -> list[Difference | None]:
    """Test the headline of each (runner-up, leader), as `compare` tests two tools of one run."""
    primaries = []
    for subjects in pairs:
        second, first = (ComparedSubject(x.where, x.measurements, x.details) for x in subjects)
        pair = SubjectPair(second, first)
        gating: dict[Key, Gating] = {
            key: why for key, why in choose_gating(pair, None).items() if why == "primary"
        }
        primaries.append(next(figures_of(pair, gating, all_figures=False, seed=0), None))
    judge([figure for figure in primaries if figure], DEFAULT_MAX_DROP)
    return [figure.recorded() if figure else None for figure in primaries]
