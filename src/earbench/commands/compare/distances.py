"""The difference in a distance between sets, such as FAD, from the details "jackknife" of two runs.

Such a figure is no sum over recordings, so results cannot be swapped between the runs. The test is
Student's, on the jackknife of the difference.
"""

import math

import numpy as np

from earbench.commands.compare.paired import Paired
from earbench.commands.compare.significance import smallest_p_value
from earbench.core.details.jackknife import Jackknife
from earbench.core.intervals import jackknife_spread, student_quantile


def compare_distances(before: Jackknife, after: Jackknife) -> Paired:
    """Compare two distances. Sets that were left out in the same groups are paired."""
    old, new = before.outputs, after.outputs
    differing = sum(old.get(name) != digest for name, digest in new.items())
    if before.references != after.references:
        differing = len(new)
    values = before.value, after.value
    if not (before.left_out and after.left_out):
        return Paired(*values, len(new), differing, differing)
    from scipy.special import stdtr

    earlier = {groups: np.array(x) for groups, x in before.left_out.items()}
    parts = [np.array(x) - earlier.pop(groups, 0) for groups, x in after.left_out.items()]
    error, freedom = jackknife_spread([*parts, *earlier.values()])
    difference, reach = values[1] - values[0], float(student_quantile(freedom)) * error
    t = abs(difference) / error if error else math.inf
    p_value = max(2 * float(stdtr(freedom, -t)), smallest_p_value(differing))
    interval = difference - reach, difference + reach
    return Paired(*values, len(new), differing, differing, interval, p_value)
