"""The part of the audio task that suites share with the commands that compare folders.

It needs nothing of suite files, so those commands start without loading them.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from earbench.core.details.summary import Column, declare
from earbench.core.measurements import Detail, Measurement, Where
from earbench.synth.features import Analysis
from earbench.synth.measures.measure import Measure, Pair
from earbench.synth.pooling import pool_pairs

_ALLOWED_SHARE, _ALLOWED_S = 0.1, 0.1


def is_too_short(shortfall_s: float, reference_s: float) -> bool:
    """Whether an output lacks more than a model does that drops its last block.

    Only the overlap of two sounds is measured, so an output that stops early could score perfectly.
    """
    return shortfall_s > max(_ALLOWED_S, reference_s * _ALLOWED_SHARE)


def rules_of(families: Sequence[str], analysis: Analysis) -> dict[str, Any]:
    """Return the choices that two runs must share, if one is to be the other's baseline."""
    rules: dict[str, Any] = {"align": analysis.align} if "distance" in families else {}
    if "pitch" in families:
        rules |= {"pitch": analysis.tracker, "legacy": analysis.legacy}
    return rules


def summarise_pairs(
    pairs: Iterable[Pair],
    measures: Sequence[Measure],
    where: Where,
    *,
    seed: int,
    headings: Mapping[str, str],
    per_file: bool = True,
) -> list[Measurement | Detail]:
    """Pool the pairs, and declare the metrics. Those in `headings` get a column each."""
    metrics = [metric for measure in measures for metric in measure.metrics]
    summary = declare(
        metrics,
        where,
        stand_ins=[metric.name for metric in metrics if metric.is_headline][1:],
        columns=[Column(heading, name) for name, heading in headings.items()],
        notes=["Each output is compared with its recording."],
    )
    return [*pool_pairs(pairs, measures, where, seed=seed, per_file=per_file), summary]
