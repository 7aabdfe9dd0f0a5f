"""Whether two runs were judged against the same truth on the recordings that they share.

If not, a difference in their figures is not the tool's: deleting the calls that a tool misses makes
it look better. Recordings and tests that only one run has are no change in this sense.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from earbench.commands.compare.cases import Pair
from earbench.commands.compare.subjects import Subject
from earbench.core.stats import Tally
from earbench.errors import some
from earbench.runs import CLEAN, CaseRecord, Run
from earbench.scoring.labels import label_key


def change_of_truth(
    before: Run, after: Run, subjects: Sequence[tuple[Subject, Subject]], cases: Sequence[Pair]
) -> str | None:
    """Say where the truth differs, or return None if it does not."""
    if after.kind != "score":
        changed = {new.file for old, new in cases if _has_other_truth(old, new)}
        return _describe(changed) if changed else None
    for old, new in _true_counts(subjects):
        changed = {name for name in old.keys() & new.keys() if old[name] != new[name]}
        if changed:
            return _describe(changed)
        checksums = {run.settings.get("true_events") for run in (before, after)} - {None}
        if old.keys() == new.keys() and len(checksums) > 1:
            return "The times or labels of the true events are not the same in both runs."
    return None


def _describe(recordings: set[str]) -> str:
    return f"The truth that was judged is not the same in both runs for {some(sorted(recordings))}."


def _has_other_truth(old: CaseRecord, new: CaseRecord) -> bool:
    if old.error or new.error or new.condition != CLEAN:
        return False
    return old.annotated != new.annotated or _true_events(old) != _true_events(new)


def _true_events(case: CaseRecord) -> list[tuple[float, float, str]]:
    if not case.truth:
        return []
    times = np.nan_to_num([case.truth.start, case.truth.end], nan=-1).round(3).tolist()
    return sorted(zip(times[0], times[1], map(label_key, case.truth.label), strict=True))


def _true_counts(
    subjects: Sequence[tuple[Subject, Subject]],
) -> Iterator[tuple[dict[str, float], dict[str, float]]]:
    for before, after in subjects:
        for kind, tally in before.keyed_tallies.items():
            if tally.formula == "counts" and (other := after.keyed_tallies.get(kind)):
                yield _by_recording(tally), _by_recording(other)


def _by_recording(tally: Tally) -> dict[str, float]:
    is_truth = np.array([name[0] == "truth" for name in tally.columns], dtype=bool)[tally.column]
    counts = np.bincount(tally.row[is_truth], tally.count[is_truth], len(tally.recordings))
    return dict(zip(tally.recordings, counts.tolist(), strict=True))
