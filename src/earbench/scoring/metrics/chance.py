"""What a tool scores without listening: it reports every true label, all of the time.

A score means little unless it is better than this. Where speech fills two thirds of the time, a
voice detector that is stuck on has an F1 of 0.8 in segment mode.
"""

from copy import copy

import numpy as np

from earbench.core.events import Floats, Indices
from earbench.core.formulas import ratio
from earbench.scoring.matching.segments import segments_of
from earbench.scoring.metrics.counting import count_events
from earbench.scoring.metrics.rates import precision_recall_f1
from earbench.scoring.metrics.threshold_counts import (
    KINDS,
)
from earbench.scoring.prepared import Prepared
from earbench.scoring.spans import place_in_run

# Judged all at once, a million events would double the command's peak memory.
_EVENTS_PER_BATCH = 100_000


def chance_scores(data: Prepared) -> dict[str, float]:
    """Return `chance_f1`, and in clip mode `chance_top1`. They are NaN if nothing is true."""
    if data.scoring.mode == "clip":
        return _in_clips(data)
    groups = data.truth.group
    if data.scoring.mode == "segment":
        marked = segments_of(data.truth, data)
        groups = groups[marked.end > marked.start]
    if not len(groups):
        return {"chance_f1": np.nan}
    recording, label, stands_for = _groups_to_judge(data, groups)
    events = np.bincount(data.truth.recording, minlength=len(data.names))
    batch_of = events.cumsum() // _EVENTS_PER_BATCH
    counts = np.zeros(len(KINDS))
    for batch in np.unique(batch_of):
        part, chosen = copy(data), batch_of[recording] == batch
        part.truth = data.truth.select(batch_of[data.truth.recording] == batch)
        counts += _count(part, recording[chosen], label[chosen], stands_for[chosen])
    truth, hit, false, detection = counts[:, None]
    f1 = precision_recall_f1(truth, hit, false, detection, data.scoring.mode)[2]
    return {"chance_f1": float(f1[0])}


def _count(data: Prepared, recording: Indices, label: Indices, stands_for: Indices) -> Floats:
    """Return the counts, by kind, of detections that last their whole recordings."""
    counts = count_events(data, data.always_on(recording, label))
    counts = counts.without_cross_triggers()
    stand_in = np.full(len(data.names), -1)
    repeats = np.ones(len(data.names))
    several = stands_for > 1
    stand_in[recording[several]], repeats[recording[several]] = label[several], stands_for[several]
    weight = np.where(counts.label == stand_in[counts.recording], repeats[counts.recording], 1)
    return np.bincount(counts.kind, counts.amount * weight, len(KINDS)).astype(float)


def _groups_to_judge(data: Prepared, true_groups: Indices) -> tuple[Indices, Indices, Indices]:
    """List recordings and labels, and how many labels each entry stands for.

    All the labels that a recording lacks give the same false alarms, so one stands for them all.
    Otherwise the work would grow with recordings times labels.
    """
    recording, label = np.divmod(np.unique(true_groups), len(data.labels))
    true_labels, rank = np.unique(label, return_inverse=True)
    count = len(data.names)
    lacking = len(true_labels) - np.bincount(recording, minlength=count)
    first_lacking = np.bincount(recording[rank == place_in_run(recording)], minlength=count)
    others = np.flatnonzero(lacking)
    return (
        np.concatenate([recording, others]),
        np.concatenate([label, true_labels[first_lacking[others]]]),
        np.concatenate([np.ones(len(label), dtype=np.intp), lacking[others]]),
    )


def _in_clips(data: Prepared) -> dict[str, float]:
    """Where only the best few labels count, the tool names the commonest."""
    truth = data.truth
    uses = np.sort(np.bincount(truth.label))[::-1]
    named = uses[uses > 0][: data.scoring.top]
    f1 = ratio(2 * named.sum(), len(truth) + len(named) * len(data.names))
    top1 = ratio(named[:1].sum(), len(np.unique(truth.recording)))
    return {"chance_top1": float(top1), "chance_f1": float(f1)}
