"""Loudness: the level of each frame, its rise from frame to frame (activation), and LUFS."""

from functools import partial

import numpy as np

from earbench.core.events import Floats
from earbench.synth.features import Analysis, loudness_track, lufs
from earbench.synth.levels import LUFS_GATE, SILENCE_DB
from earbench.synth.measures import measure, tracks
from earbench.synth.measures.measure import Comparison, Measure, PairMetric, mean_of, one_value
from earbench.synth.sound import Sound

TOLERANCE_DB = 2
# Frames further below the reference's peak, on both sides, are shared silence.
_SOUNDING_RANGE_DB = 60


def rises(levels: Floats) -> Floats:
    """Return how much louder each frame is than the one before, or 0."""
    return np.maximum(np.diff(levels), 0)


def lag_reach(sound: Sound) -> int:
    """Return how many frames either way a lag is sought in: half a second."""
    return sound.sample_rate // 512


def _compare(name: str, reference: Sound, output: Sound, analysis: Analysis) -> Comparison:
    wanted = loudness_track(reference, analysis)
    given, warnings = tracks.within_search(wanted, loudness_track(output, analysis))
    levels = [wanted.values, given.values]
    lag = tracks.find_lag(levels[0], levels[1], lag_reach(reference), most_error=20)
    has_shape = all(np.ptp(track) > 0 for track in levels)
    # Frames that do not count would let a mute output match most of a sparse reference.
    least = max(levels[0].max() - _SOUNDING_RANGE_DB, SILENCE_DB + 1e-6)
    if name == "activation":
        levels, least = [rises(track) for track in levels], TOLERANCE_DB
    x, y = tracks.overlap(levels[0], levels[1], lag)
    difference = (y - x)[np.maximum(x, y) >= least]
    lag_s = lag * wanted.period_s
    sums: measure.Sums = {
        f"{name}_accuracy": mean_of(np.abs(difference) < TOLERANCE_DB),
        f"{name}_error_db": mean_of(np.abs(difference)),
        f"{name}_bias_db": mean_of(difference),
        f"{name}_correlation": measure.moments(x, y),
        "loudness_lag_s": one_value(lag_s if has_shape else None),
        "loudness_coverage": [len(x), len(levels[0])],
    }
    preview = tracks.preview(levels, wanted.period_s, lag, peaks=name == "activation")
    return Comparison(sums, warnings + tracks.lag_warnings("loudness", lag_s), preview)


def _compare_lufs(reference: Sound, output: Sound, analysis: Analysis) -> Comparison:
    """An output below the gate counts as at the gate."""
    wanted, given = lufs(reference, analysis), lufs(output, analysis)
    difference = (LUFS_GATE if given < LUFS_GATE else given) - wanted
    found = {"lufs_difference": difference, "lufs_error": abs(difference), "reference_lufs": wanted}
    return Comparison({name: one_value(value) for name, value in found.items()})


def _declare(name: str, track_title: str, accuracy: str) -> Measure:
    metrics = [
        measure.share(
            f"{name}_accuracy", f"{name} accuracy", is_headline=True, description=accuracy
        ),
        measure.error(
            f"{name}_error_db",
            f"{name} error (dB)",
            "dB",
            has_column=True,
            description=f"The mean absolute error over the frames that `{name}_accuracy` counts.",
        ),
        PairMetric(
            f"{name}_bias_db",
            f"{name} bias (dB)",
            "dB",
            description="The mean signed error over the same frames. Positive means that the "
            "output's value is higher.",
        ),
        measure.correlation(
            f"{name}_correlation",
            f"{name} correlation",
            description=f"Pearson's correlation of the two tracks of {name}, where they overlap.",
        ),
        PairMetric(
            "loudness_lag_s",
            "loudness lag",
            "s",
            description="The mean lag that was taken out before loudness was scored. Late is "
            "positive.",
        ),
        measure.share(
            "loudness_coverage",
            "loudness coverage",
            description="The share of the reference's frames that overlap the output, and so are "
            "scored.",
        ),
    ]
    file_columns = f"{name}_error_db", "lufs_difference", "loudness_lag_s"
    return Measure((name,), metrics, partial(_compare, name), file_columns, track_title)


LOUDNESS = _declare(
    "loudness",
    "A-weighted level (dB)",
    "The share of sounding frames in which the output is within 2 dB of the reference. A "
    "frame sounds if either side is within 60 dB of the reference's peak. The level is the "
    "A-weighted power of 2,048 samples, every 256 samples. Its zero is nas-eval's, so a "
    "full-scale sine of 1 kHz reads +6.81 dB.",
)
ACTIVATION = _declare(
    "activation",
    "rise in level (dB)",
    "With `--activation`, the rise in level from frame to frame is compared. This is the "
    "share that agree within 2 dB, of the frames in which either side rises by 2 dB or more.",
)
LUFS = Measure(
    ("loudness", "activation", "distance"),
    [
        PairMetric(
            "lufs_difference",
            "LUFS difference",
            "LU",
            has_column=True,
            description="The output's integrated loudness minus the reference's, as a mean over "
            "files. LUFS follow ITU-R BS.1770-4 for the one channel that is scored, "
            "and need 0.4 s of audio. An output below the gate counts as -70 LUFS.",
        ),
        measure.error(
            "lufs_error",
            "LUFS error",
            "LU",
            description="The mean over files of the absolute difference in integrated loudness.",
        ),
        PairMetric(
            "reference_lufs",
            "reference LUFS",
            "LUFS",
            description="The mean integrated loudness of the references.",
        ),
    ],
    _compare_lufs,
)
