"""What one pair adds to each figure of a family. The figures are listed in `metrics`."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbench.core.events import Floats
from earbench.synth.features import Analysis, Track, lufs
from earbench.synth.levels import LUFS_GATE, SILENCE_DB
from earbench.synth.measures import distance as spectral
from earbench.synth.measures.tracks import find_lag, overlap, padded_alignment
from earbench.synth.sound import Sound

_LARGE_LAG_S = 0.1
_PITCH_REACH_S = 0.5
_TOLERANCE_DB = 2
# Frames further below the reference's peak, on both sides, are shared silence.
_SOUNDING_RANGE_DB = 60
_PREVIEW_POINTS = 400
# Each frame by which an output is longer is a lag to try, on every frame of the reference.
_LEAST_EXTRA_S, _MOST_EXTRA_CELLS = 5, 1 << 27
# A whole number of pYIN's bins is exact, but its MIDI numbers are not.
_CENTS_ROUNDING = 1e-6

Sums = dict[str, list[float]]


@dataclass
class Comparison:
    """The sums of one pair, what should be said of it, and its tracks as a report draws them."""

    sums: Sums
    warnings: list[str] = field(default_factory=list)
    preview: dict[str, Any] | None = None


def compare_pitch_tracks(reference: Track, output: Track) -> Comparison:
    """Compare tracks of MIDI numbers."""
    output, warnings = _within_search(reference, output)
    reach = 100 if reference.period_s < 0.01 else round(_PITCH_REACH_S / reference.period_s)
    tracks = [np.where(x.values > 0, x.values, np.nan) for x in (reference, output)]
    lag = find_lag(tracks[0], tracks[1], reach, most_error=2)
    x, y = overlap(tracks[0], tracks[1], lag)
    voiced, sounded = ~np.isnan(x), ~np.isnan(y)
    both = voiced & sounded
    cents = 100 * (y - x)
    off = np.abs(cents[voiced]) + _CENTS_ROUNDING
    off_chroma = np.abs((cents[voiced] + 600) % 1200 - 600) + _CENTS_ROUNDING
    lag_s = lag * reference.period_s
    sums: Sums = {
        "raw_pitch_accuracy": _mean(off < 50),
        "raw_pitch_accuracy_100_cents": _mean(off < 100),
        "raw_pitch_accuracy_200_cents": _mean(off < 200),
        "raw_chroma_accuracy": _mean(off_chroma < 50),
        "pitch_error_cents": _mean(np.abs(cents[both])),
        "pitch_bias_cents": _mean(cents[both]),
        "pitch_correlation": _moments(x[both], y[both]),
        "voicing_recall": _mean(sounded[voiced]),
        "voicing_false_alarm": _mean(sounded[~voiced]),
        "pitch_lag_s": _single(lag_s if both.any() else None),
        "pitch_coverage": [len(x), len(reference.values)],
    }
    sums |= _nas_eval_pitch(*padded_alignment(reference.values, output.values, reach))
    warnings += _lag_warnings("pitch", lag_s)
    if not voiced.any():
        warnings.append("The reference has no voiced frame, so it has no pitch accuracy.")
    return Comparison(sums, warnings, _preview(tracks, reference.period_s, lag))


def compare_loudness_tracks(
    reference: Track, output: Track, sample_rate: int, *, activation: bool
) -> Comparison:
    """Compare tracks in decibels, or with `activation` their rises."""
    output, warnings = _within_search(reference, output)
    reach = sample_rate // 512
    tracks = [reference.values, output.values]
    lag = find_lag(tracks[0], tracks[1], reach, most_error=20)
    # Frames that do not count would let a mute output match most of a sparse reference.
    least = max(tracks[0].max() - _SOUNDING_RANGE_DB, SILENCE_DB + 1e-6)
    if activation:
        tracks, least = [np.maximum(np.diff(track), 0) for track in tracks], _TOLERANCE_DB
    x, y = overlap(tracks[0], tracks[1], lag)
    counted = np.maximum(x, y) >= least
    difference = (y - x)[counted]
    padded_x, padded_y = padded_alignment(tracks[0], tracks[1], reach)
    name, lag_s = "activation" if activation else "loudness", lag * reference.period_s
    has_shape = np.ptp(reference.values) > 0 and np.ptp(output.values) > 0
    sums: Sums = {
        f"{name}_accuracy": _mean(np.abs(difference) < _TOLERANCE_DB),
        f"{name}_error_db": _mean(np.abs(difference)),
        f"{name}_bias_db": _mean(difference),
        f"{name}_correlation": _moments(x, y),
        "loudness_lag_s": _single(lag_s if has_shape else None),
        "loudness_coverage": [len(x), len(tracks[0])],
        "accuracy": _mean(np.abs(padded_x - padded_y) < _TOLERANCE_DB),
        "loudness_mae": _mean(np.abs(padded_x - padded_y)),
        "loudness_ncc": _moments(padded_x, padded_y),
    }
    preview = _preview(tracks, reference.period_s, lag, peaks=activation)
    return Comparison(sums, warnings + _lag_warnings("loudness", lag_s), preview)


def compare_lufs(reference: Sound, output: Sound, analysis: Analysis) -> Sums:
    """Compare integrated loudness. An output below the gate counts as at the gate."""
    wanted, given = lufs(reference, analysis), lufs(output, analysis)
    difference = (LUFS_GATE if given < LUFS_GATE else given) - wanted
    return {
        "lufs_difference": _single(difference),
        "lufs_error": _single(abs(difference)),
        "reference_lufs": _single(wanted),
    }


def compare_waveforms(reference: Sound, output: Sound, *, align: bool) -> Comparison:
    """Measure the spectral distances and SI-SDR of the part that both sounds have."""
    lag = spectral.waveform_lag(reference, output)
    moved = (lag or 0) if align else 0
    starts = max(-moved, 0), max(moved, 0)
    length = min(reference.length - starts[0], output.length - starts[1])
    x, y = reference.part(starts[0], length), output.part(starts[1], length)
    measures = {
        "stft_distance": spectral.stft_distance,
        "mel_distance": spectral.mel_distance,
        "mel_stft_distance": spectral.mel_stft_distance,
        "si_sdr_db": spectral.si_sdr_db,
    }
    # Three of them divide by the reference's energy.
    sums = {
        name: _single(None if x.is_silent else measure(x, y)) for name, measure in measures.items()
    }
    sums["waveform_lag_s"] = _single(None if lag is None else lag / reference.sample_rate)
    sums["distance_coverage"] = [length, reference.length]
    warnings = []
    if lag and not align:
        warnings.append(
            "The output matches its reference best at a lag (waveform_lag_s), which the distances "
            "count as error. `earbench distance --align` takes it out."
        )
    return Comparison(sums, warnings)


def _within_search(reference: Track, output: Track) -> tuple[Track, list[str]]:
    """Cut off as much of a longer output as would make the search for its lag take hours."""
    frames = len(reference.values)
    extra = max(round(_LEAST_EXTRA_S / reference.period_s), _MOST_EXTRA_CELLS // frames)
    if len(output.values) <= frames + extra:
        return output, []
    warning = (
        f"The output is over {extra * reference.period_s:,.0f} s longer than its reference, and a "
        "lag beyond that is not sought."
    )
    return output._replace(values=output.values[: frames + extra]), [warning]


def _nas_eval_pitch(x: Floats, y: Floats) -> Sums:
    error, voiced, sounded = np.abs(x - y), x > 0, y > 0
    return {
        **{f"rpa_{semitones}": _mean(error < semitones) for semitones in (0.5, 1.0, 2.0)},
        "pitch_ncc": _moments(x, y),
        "pitch_mae": _mean(error),
        "mae_masked_output": _mean(error * sounded),
        "mae_masked_ref": _mean(error * voiced),
        "mae_masked_both": _mean(error * (voiced & sounded)),
        "pva": _mean(voiced == sounded),
        "fpr": _mean(sounded & ~voiced),
        "fnr": _mean(voiced & ~sounded),
    }


def _mean(values: NDArray[Any]) -> list[float]:
    return [float(values.sum()), len(values)]


def _single(value: float | None) -> list[float]:
    return [float(value), 1] if value is not None and math.isfinite(value) else [0.0, 0]


def _moments(x: Floats, y: Floats) -> list[float]:
    return [len(x), *(float(values.sum()) for values in (x, y, x * x, y * y, x * y))]


def _lag_warnings(family: str, lag_s: float) -> list[str]:
    if abs(lag_s) < _LARGE_LAG_S:
        return []
    return [
        f"The output's {family} has a lag of {lag_s:+.2f} s, which the scores do not count: they "
        "are taken after alignment."
    ]


def _preview(
    tracks: list[Floats], period_s: float, lag: int, *, peaks: bool = False
) -> dict[str, Any] | None:
    """Thin the aligned tracks out for a chart. With `peaks`, a point is its frames' highest."""
    reference, output = tracks
    if not len(reference):
        return None
    output = np.concatenate([np.full(max(-lag, 0), np.nan), output[max(lag, 0) :]])[
        : len(reference)
    ]
    step = math.ceil(len(reference) / _PREVIEW_POINTS)

    def points(track: Floats) -> list[float | None]:
        starts = np.arange(0, len(track), step)
        kept = np.fmax.reduceat(track, starts) if peaks else track[starts]
        return [None if math.isnan(value) else value for value in kept.round(2).tolist()]

    sides = {"reference": points(reference), "output": points(output)}
    return {"period_s": step * period_s, "lag_s": lag * period_s, **sides}
