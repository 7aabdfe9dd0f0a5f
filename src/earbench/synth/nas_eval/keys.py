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


_share = partial(measure.share, role="legacy")
_error = partial(measure.error, role="legacy")
_correlation = partial(measure.correlation, role="legacy", zero_if_flat=True)
_PITCH_KEYS = [
    _share(
        "rpa_0.5",
        "rpa_0.5",
        description="The share of all frames within half a semitone. Shared silence counts as "
        "right, so a silent output scores 0.83 on a mostly silent reference. Prefer "
        "`raw_pitch_accuracy`.",
    ),
    _share("rpa_1.0", "rpa_1.0", description="The same within one semitone."),
    _share("rpa_2.0", "rpa_2.0", description="The same within two semitones."),
    _correlation(
        "pitch_ncc",
        "pitch ncc",
        description="The correlation of the pitch tracks, which `earbench pitch` also calls "
        "`ncc`. An unvoiced frame counts as MIDI note 0, so it measures voicing more "
        "than pitch. Prefer `pitch_correlation`.",
    ),
    _error(
        "pitch_mae",
        "pitch mae",
        "semitones",
        description="The mean absolute error, which `earbench pitch` also calls `mae`. An "
        "unvoiced frame counts as MIDI note 0 here too. Prefer `pitch_error_cents`.",
    ),
    _error(
        "mae_masked_output",
        "mae masked output",
        "semitones",
        description="The error in the frames that the output voices, divided by the number of all "
        "frames. If a tenth is voiced, an error of a semitone reads 0.1. Prefer "
        "`pitch_error_cents`.",
    ),
    _error(
        "mae_masked_ref",
        "mae masked ref",
        "semitones",
        description="The same for the frames that the reference voices.",
    ),
    _error(
        "mae_masked_both",
        "mae masked both",
        "semitones",
        description="The same for the frames that both voice. A silent output gets a perfect 0.",
    ),
    _share(
        "pva",
        "pva",
        description="The share of all frames whose voicing agrees. Shared silence counts as right.",
    ),
    _share(
        "fpr",
        "fpr",
        "lower",
        description="Frames that only the output voices, divided by all frames. Prefer "
        "`voicing_false_alarm`.",
    ),
    _share(
        "fnr",
        "fnr",
        "lower",
        description="Frames that only the reference voices, divided by all frames. Prefer "
        "`voicing_recall`.",
    ),
]
_LOUDNESS_KEYS = [
    _share(
        "accuracy",
        "accuracy",
        description="The share of all frames within 2 dB. Shared silence counts as right. Prefer "
        "`loudness_accuracy`.",
    ),
    _error(
        "loudness_mae",
        "loudness mae",
        "dB",
        description="The mean absolute error, which `earbench loudness` also calls `mae`. The "
        "output's track is padded with 0 dB, which is loud, so a delay of 41 ms alone "
        "can give 1.5. Prefer `loudness_error_db`.",
    ),
    _correlation(
        "loudness_ncc",
        "loudness ncc",
        description="The correlation of the same padded tracks, which `earbench loudness` also "
        "calls `ncc`. Prefer `loudness_correlation`.",
    ),
]
MEASURES = (
    Measure(("pitch",), _PITCH_KEYS, _compare_pitch),
    Measure(("loudness",), _LOUDNESS_KEYS, partial(_compare_levels, "loudness")),
    Measure(("activation",), _LOUDNESS_KEYS, partial(_compare_levels, "activation")),
)
