"""The part of the audio task that suites share with the commands that compare folders.

It needs nothing of suite files, so those commands start without loading them.
"""

from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Any

from earbench.core.details.summary import Column, declare
from earbench.core.measurements import Detail, Measurement, Where
from earbench.synth.features import Analysis
from earbench.synth.measures.catalogue import measures_of
from earbench.synth.measures.embedded import EMBEDDED
from earbench.synth.measures.length import DELAY
from earbench.synth.measures.measure import Measure, Pair
from earbench.synth.pooling import pool_pairs

_ALLOWED_SHARE, _ALLOWED_S = 0.1, 0.1
_SI_SDR, _STFT = "si_sdr_db", "stft_distance"
_PITCH, _LOUDNESS = "raw_pitch_accuracy", "loudness_accuracy"
_IN_SAMPLES, _IN_MS = "latency_samples", "latency_ms"
# These get a column where they are not zero.
_IF_ANY = ("delay_samples", "channel_change")


def is_too_short(shortfall_s: float, reference_s: float) -> bool:
    """Whether an output lacks more than a model does that drops its last block.

    Only the overlap of two sounds is measured, so an output that stops early could score perfectly.
    """
    return shortfall_s > max(_ALLOWED_S, reference_s * _ALLOWED_SHARE)


def rules_of(families: Sequence[str], analysis: Analysis) -> dict[str, Any]:
    """Return the choices that two runs must share, if one is to be the other's baseline."""
    rules: dict[str, Any] = {"align": analysis.align} if DELAY in measures_of(families) else {}
    if "pitch" in families:
        rules |= {"pitch": analysis.tracker, "legacy": analysis.legacy}
    for family in families:
        if family.startswith(EMBEDDED):
            rules["embed"] = PurePath(family.removeprefix(EMBEDDED)).name
    return rules


def summarise_pairs(
    pairs: Iterable[Pair],
    measures: Sequence[Measure],
    where: Where,
    *,
    seed: int,
    required: Sequence[str] = (),
    is_brief: bool = False,
    per_file: bool = True,
) -> list[Measurement | Detail]:
    """Pool the pairs, and declare the metrics.

    Those that are `required` get a column, and so do the headlines. A table that `is_brief` has no
    columns but those and the improvements.
    """
    pooled = pool_pairs(pairs, measures, where, seed=seed, per_file=per_file)
    metrics = {metric.name: metric for metric in pooled.metrics}
    headlines = [name for name, metric in metrics.items() if metric.is_headline]
    if _SI_SDR in headlines:
        headlines.remove(_SI_SDR)
        # A synthesizer is judged by its pitch, whatever it does to the waveform.
        place = int(_PITCH in headlines) if pooled.keeps_waveform else len(headlines)
        headlines.insert(place, _SI_SDR)
    shown = [_IN_MS if name == _IN_SAMPLES else name for name in headlines]
    if is_brief:
        lesser = (_STFT, _LOUDNESS, "null_db") if pooled.keeps_waveform else (_SI_SDR,)
        shown = shown[:1] + [name for name in shown[1:] if name not in lesser]
        shown += [metrics[name].improvement.name for name in shown if name in metrics]
    else:
        shown += [name for name, metric in metrics.items() if metric.has_column]
    headings = {name: metrics[name].title for name in (*shown, *required) if name in metrics}
    columns = [Column(heading, name) for name, heading in headings.items()]
    if is_brief:
        columns[2:] = [column._replace(interval="wide") for column in columns[2:]]
    columns += [
        Column(metrics[x].title, x, needs="nonzero", interval="never")
        for x in _IF_ANY
        if x in metrics and x not in headings
    ]
    summary = declare(
        list(metrics.values()),
        where,
        headline=next(iter(headlines), None),
        stand_ins=headlines[1:],
        columns=columns,
        curves=list(headings),
        notes=["Each output is compared with its reference, or else with its recording."],
    )
    return [*pooled.items, summary]
