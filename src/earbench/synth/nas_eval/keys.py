"""nas-eval's figures of pitch and loudness. Silence that both sides share counts as a match."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earbench.core.events import Floats
from earbench.synth.features import Analysis, loudness_track, pitch_track
from earbench.synth.measures import loudness, measure, pitch
from earbench.synth.measures.measure import Comparison, Measure, mean_of, moments
from earbench.synth.measures.tracks import batches, within_search
from earbench.synth.sound import Sound

TITLE = "nas-eval's keys"
NOTE = (
    "These keep nas-eval's definitions, in which silence that both sides share counts as a match."
)
NOTES = {
    "pitch": f"Of all measurements, rpa, ncc, mae, pva, fpr and fnr are old keys. {NOTE}",
    "loudness": f"Of all measurements, accuracy, mae and ncc are old keys. {NOTE}",
}
NOTES["activation"] = NOTES["loudness"]
# nas-eval measures one family at a time, and gives these pairs of metrics one name.
SHORT_NAMES = {"pitch_mae": "mae", "loudness_mae": "mae", "pitch_ncc": "ncc", "loudness_ncc": "ncc"}


def with_short_names(chosen: Measure) -> Measure:
    """Give a measure's figures under nas-eval's names too, which suit only a run of one family."""
    metrics = []
    for metric in chosen.metrics:
        metrics.append(metric)
        if name := SHORT_NAMES.get(metric.name):
            metrics.append(replace(metric, name=name, title=name, same_as=metric.name))
    return replace(chosen, metrics=metrics)


def _aligned(reference: Floats, output: Floats, reach: int) -> tuple[Floats, Floats]:
    """Pad the output with zeros, and shift it to the least absolute error.

    Where nas-eval refuses an output that is too short, the reference is cut to its length.
    """
    reference = reference[: len(output)]
    if not len(reference):
        return reference, reference
    windows = sliding_window_view(np.pad(output, reach), len(reference))[:-1]
    errors = [np.abs(rows - reference).mean(axis=1) for rows in batches(windows)]
    return reference, windows[np.concatenate(errors).argmin()]


def _compare_pitch(reference: Sound, output: Sound, analysis: Analysis) -> Comparison:
    wanted = pitch_track(reference, analysis)
    given, _ = within_search(wanted, pitch_track(output, analysis))
    x, y = _aligned(wanted.values, given.values, pitch.lag_reach(wanted))
    error, voiced, sounded = np.abs(x - y), x > 0, y > 0
    sums = {
        **{f"rpa_{semitones}": mean_of(error < semitones) for semitones in (0.5, 1.0, 2.0)},
        "pitch_ncc": moments(x, y),
        "pitch_mae": mean_of(error),
        "mae_masked_output": mean_of(error * sounded),
        "mae_masked_ref": mean_of(error * voiced),
        "mae_masked_both": mean_of(error * (voiced & sounded)),
        "pva": mean_of(voiced == sounded),
        "fpr": mean_of(sounded & ~voiced),
        "fnr": mean_of(voiced & ~sounded),
    }
    return Comparison(sums)


def _compare_levels(name: str, reference: Sound, output: Sound, analysis: Analysis) -> Comparison:
    wanted = loudness_track(reference, analysis)
    x, y = wanted.values, within_search(wanted, loudness_track(output, analysis))[0].values
    if name == "activation":
        x, y = loudness.rises(x), loudness.rises(y)
    x, y = _aligned(x, y, loudness.lag_reach(reference))
    error = np.abs(x - y)
    sums = {"accuracy": mean_of(error < loudness.TOLERANCE_DB), "loudness_mae": mean_of(error)}
    return Comparison(sums | {"loudness_ncc": moments(x, y)})


_PITCH_KEYS = [
    *(measure.share(key, key, role="legacy") for key in ("rpa_0.5", "rpa_1.0", "rpa_2.0")),
    measure.correlation("pitch_ncc", "pitch ncc", role="legacy", zero_if_flat=True),
    *(
        measure.error(key, key.replace("_", " "), "semitones", role="legacy")
        for key in ("pitch_mae", "mae_masked_output", "mae_masked_ref", "mae_masked_both")
    ),
    measure.share("pva", "pva", role="legacy"),
    *(measure.share(key, key, "lower", role="legacy") for key in ("fpr", "fnr")),
]
_LOUDNESS_KEYS = [
    measure.share("accuracy", "accuracy", role="legacy"),
    measure.error("loudness_mae", "loudness mae", "dB", role="legacy"),
    measure.correlation("loudness_ncc", "loudness ncc", role="legacy", zero_if_flat=True),
]
MEASURES = (
    Measure(("pitch",), _PITCH_KEYS, _compare_pitch),
    Measure(("loudness",), _LOUDNESS_KEYS, partial(_compare_levels, "loudness")),
    Measure(("activation",), _LOUDNESS_KEYS, partial(_compare_levels, "activation")),
)
