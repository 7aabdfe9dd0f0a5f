"""An identifier's answers as rates, counts and errors of position."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from earbench.commands.shared.costs import realtime_factor
from earbench.commands.shared.uncertainty import ratio_tally
from earbench.core.intervals import ratio_interval
from earbench.core.measurements import Better, Detail, Measurement, Where
from earbench.runs import CaseRecord

_COUNTS: dict[str, Better] = {
    "positives": None, "true_positives": "higher", "false_negatives": "lower",
    "wrong_track": "lower", "negatives": None, "true_negatives": "higher",
    "false_positives": "lower", "errors": "lower",
}  # fmt: skip
_RATES = {"tpr": ("true_positives", "positives"), "tnr": ("true_negatives", "negatives")}


def measure_answers(
    cases: Sequence[CaseRecord],
    is_stored: Mapping[str, bool],
    family: Mapping[str, str],
    where: Where,
) -> list[Measurement | Detail]:
    """Measure one tool under one condition. Tracks of one `family` are not independent."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for case in cases:
        counts[family[case.file]].update(_outcomes(case, is_stored[case.file]))
    columns = {name: [row[name] for row in counts.values()] for name in _COUNTS}
    found: list[Measurement | Detail] = []
    for metric, (hits, trials) in _RATES.items():
        rate = sum(columns[hits]) / sum(columns[trials]) if any(columns[trials]) else None
        interval = ratio_interval(columns[hits], columns[trials], "share")
        found.append(Measurement(metric, rate, None, "higher", interval, where))
    found += [Measurement(x, sum(columns[x]), "queries", _COUNTS[x], None, where) for x in _COUNTS]
    offsets = [x for x in map(_position_error, cases) if x is not None]
    for extra, percent in (({}, 50), ({"statistic": "p90"}, 90), ({"statistic": "max"}, 100)):
        value = float(np.percentile(offsets, percent)) if offsets else None
        found.append(Measurement("position_error_s", value, "s", "lower", None, {**where, **extra}))
    found.append(Measurement("realtime_factor", realtime_factor(cases), "x", "higher", None, where))
    ratios: list[tuple[str, str, str | None, Where]] = [(x, *_RATES[x], {}) for x in _RATES]
    ratios += [(name, name, None, {}) for name in _COUNTS]
    return [*found, ratio_tally(where, list(counts), columns, ratios)]


def _outcomes(case: CaseRecord, is_stored: bool) -> list[str]:
    """A query that broke is neither a true positive nor a true negative."""
    is_right, errors = case.status == "passed", ["errors"] * bool(case.error)
    if not is_stored:
        verdict = ["true_negatives"] if is_right else errors or ["false_positives"]
        return ["negatives", *verdict]
    if is_right:
        return ["positives", "true_positives"]
    return ["positives", "false_negatives", *(["wrong_track"] if len(case.found) else errors)]


def _position_error(case: CaseRecord) -> float | None:
    """How far from its true place in its track an excerpt was put, if the tool says."""
    found = case.found
    if not (case.excerpt and len(found)) or found.label[0] != case.file:
        return None
    try:
        place = float(found.extra["reference_start"][0])
    except (KeyError, TypeError, ValueError):
        return None
    # An answer without a start is about the whole query.
    error = abs(place - float(np.nan_to_num(found.start[0])) - case.excerpt[0])
    return error if np.isfinite(error) else None
