"""The confusion matrix: which label the tool gave to the true events of each label.

A miss is paired with a false alarm of another label that would have matched it, if there is one.
The remaining misses and false alarms form the last column and row, the margin. Segment mode counts
events here too.
"""

import numpy as np

from earbench.core.details.scoring import Confusion, ConfusionCell
from earbench.core.events import Indices
from earbench.scoring.matching.modes import Matching, match_by_overlap, match_events
from earbench.scoring.metrics.curves import MOST_LABELS
from earbench.scoring.metrics.threshold_counts import (
    sum_by,
)
from earbench.scoring.options import Scoring
from earbench.scoring.prepared import Prepared
from earbench.scoring.side import Side


def describe_confusion(data: Prepared, found: Side, matching: Matching) -> Confusion:
    """Count the events in each cell, for the commonest labels."""
    truth, scoring, margin = matching.truth, data.scoring, len(data.labels)
    missed = truth.select(~matching.hit).ignoring_labels()
    false = found.select(~matching.right).ignoring_labels()
    partner = pair_across_labels(missed, false, scoring)
    # A miss without a partner has the index -1, and so gets the appended margin.
    taken_for = np.append(false.label, margin)[partner]
    taken_for[taken_for == missed.label] = margin
    explained = np.bincount(partner[taken_for != margin], minlength=len(false))
    left = (false.counts() - explained).clip(0)
    unexplained = false.label[left > 0]
    hits = truth.label[matching.hit]
    rows = np.concatenate([hits, missed.label, np.full(len(unexplained), margin)])
    columns = np.concatenate([hits, taken_for, unexplained])

    uses = np.bincount(np.concatenate([truth.label, found.label]), minlength=margin)
    shown = np.sort((-uses).argsort(kind="stable")[: min(MOST_LABELS, np.count_nonzero(uses))])
    position: dict[int, int | None] = {label: at for at, label in enumerate(shown.tolist())}
    position[margin] = None
    amounts = np.concatenate([np.ones(len(truth)), left[left > 0]])
    cells, counts = sum_by(rows * (margin + 1) + columns, amounts)
    pairs = (divmod(cell, margin + 1) for cell in cells.tolist())
    return Confusion(
        labels=[data.labels[label] for label in shown],
        cells=[
            ConfusionCell(position[row], position[column], int(count))
            for (row, column), count in zip(pairs, counts.tolist(), strict=True)
            if row in position and column in position
        ],
        unit="clips" if scoring.mode == "clip" else "events",
        labels_left_out=int(np.count_nonzero(uses)) - len(shown),
    )


def pair_across_labels(missed: Side, false: Side, scoring: Scoring) -> Indices:
    """Return, for each miss, the false alarm of its group that would have matched it, or -1."""
    match = match_by_overlap if scoring.mode == "psds" else match_events
    return match(missed, false, scoring).partner
