"""Long detections in overlap mode.

A detection is right if it overlaps a true event, so one that never ends would find everything and
never be wrong. Therefore its time that lies more than `reach` seconds from every true event of its
label counts as false alarms: one for each `reach` begun, in each such stretch.

    truth              |-|                     |-|
    detection  |-------------------------------------------|
    judged     |  1 |-right-|      2      |-right-|   2    |
"""

from dataclasses import dataclass

import numpy as np

from earbench.core.events import Floats, Indices, Mask
from earbench.core.pairing import expand_windows
from earbench.errors import EarbenchError
from earbench.scoring.columns import Columns
from earbench.scoring.matching.modes import find_overlaps
from earbench.scoring.options import Scoring
from earbench.scoring.side import Side, Stretches, merge
from earbench.scoring.spans import SLACK_S, keys, run_starts

MOST_STRETCHES = 5_000_000


@dataclass(frozen=True, eq=False)
class _Parts(Columns):
    """Parts of detections, each with the position of its detection."""

    owner: Indices
    start: Floats
    end: Floats


def cut_at_reach(found: Side, truth: Side, scoring: Scoring, exempt: Mask) -> Side:
    """Cut each detection that has time out of reach into the stretches that are judged.

    These are its stretches out of reach, and those between them that overlap a true event.
    """
    reach = scoring.option("reach")
    long = np.flatnonzero((found.end - found.start > reach + SLACK_S) & ~exempt)
    if not len(long):
        return found
    near, far = _split(found, long, truth, reach)
    if not len(far.owner):
        return found
    is_cut = np.zeros(len(found), dtype=bool)
    is_cut[far.owner] = True
    near = near.select(is_cut[near.owner])
    near_events = found.select(near.owner).at(near.start, near.end)
    near = near.select(find_overlaps(truth, near_events, scoring).overlapped())
    whole = np.flatnonzero(~is_cut)
    parts = _Parts.join([_Parts(whole, found.start[whole], found.end[whole]), near, far])
    alarms = np.ceil((far.end - far.start - SLACK_S) / reach)
    count = np.concatenate([np.ones(len(whole) + len(near.owner)), alarms])
    order = np.lexsort((parts.start, parts.owner))
    parts = parts.select(order)
    judged = found.select(parts.owner).at(parts.start, parts.end)
    return Stretches(**vars(judged), count=count[order], is_part=is_cut[parts.owner])


def _split(found: Side, long: Indices, truth: Side, reach: float) -> tuple[_Parts, _Parts]:
    """Return the parts of some detections that are within reach, and those that are not."""
    zones = merge(truth.at(truth.start - reach, truth.end + reach), 0)
    zones = zones.select(np.lexsort((zones.start, zones.group)))
    group, start, end = found.group[long], found.start[long], found.end[long]
    first = keys(zones.group, zones.end).searchsorted(keys(group, start), "right")
    stop = keys(zones.group, zones.start).searchsorted(keys(group, end), "left")
    if (total := int((stop - first).sum())) > max(MOST_STRETCHES, len(truth) + len(found)):
        raise EarbenchError(
            f"So many long detections lie on top of each other that they would be cut into "
            f"{total:,} stretches, and the limit is {MOST_STRETCHES:,}. Check that times are in "
            "seconds, or join the detections with --merge-gap 0 (`merge_gap: 0`)."
        )
    place, zone = expand_windows(first, stop)
    near_start = np.maximum(start[place], zones.start[zone])
    near_end = np.minimum(end[place], zones.end[zone])

    # A stretch out of reach comes before each near part, and one more ends the detection.
    gap_start = np.where(run_starts(place), start[place], np.roll(near_end, 1))
    tail_start = start.copy()
    np.maximum.at(tail_start, place, near_end)
    far = _Parts(
        np.concatenate([long[place], long]),
        np.concatenate([gap_start, tail_start]),
        np.concatenate([near_start, end]),
    )
    return _Parts(long[place], near_start, near_end), far.select(far.end > far.start + SLACK_S)
