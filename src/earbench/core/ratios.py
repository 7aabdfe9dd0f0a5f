"""Measuring ratios from counts per recording, with their intervals and their tally."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from earbench.core.intervals import ratio_interval
from earbench.core.measurements import Detail, Measurement, Where
from earbench.core.metrics import Ratio
from earbench.core.stats import Tally


def measure_ratios(
    metrics: Sequence[Ratio],
    recordings: Sequence[str],
    counts: Mapping[str, ArrayLike],
    where: Where,
) -> list[Measurement | Detail]:
    """Measure each ratio. `counts` has, for each name of a count, one value per recording."""
    columns = {name: np.asarray(values, float) for name, values in counts.items()}
    found: list[Measurement | Detail] = []
    formulas = []
    for metric in metrics:
        numerator = columns[metric.numerator]
        if metric.denominator is None:
            found.append(metric.measured(float(numerator.sum()), where))
        else:
            denominator = columns[metric.denominator]
            value = float(numerator.sum() / denominator.sum()) if denominator.any() else None
            interval = ratio_interval(numerator, denominator, metric.scale)
            found.append(metric.measured(value, where, interval))
        formulas.append(
            {
                "metric": metric.name,
                "where": {},
                "numerator": [[metric.numerator]],
                "denominator": [[metric.denominator]] if metric.denominator else [],
            }
        )
    nothing = np.empty(0, np.intp)
    empty = Tally("ratio", recordings, [], nothing, nothing, np.empty(0), {"ratios": formulas})
    tally = empty.with_columns({(name,): values for name, values in columns.items()})
    return [*found, Detail("tally", where, tally.to_json())]
