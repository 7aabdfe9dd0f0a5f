"""What the measures of pitch and loudness share: lining up two tracks, and drawing them.

A track has one value for each frame. A positive lag means that the output is late.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earbench.core.details.synthesis import Preview
from earbench.core.events import Floats
from earbench.support.parallel import stop_if_abandoned
from earbench.synth.features import Track

_CELLS_PER_BATCH = 1 << 16
# A lag of the whole reach must lower the error by a fifth, or steady sounds would get chance lags.
_PENALTY_AT_REACH = 0.25
# Each frame by which an output is longer is a lag to try, on every frame of the reference.
_LEAST_EXTRA_S, _MOST_EXTRA_CELLS = 5, 1 << 27
_LARGE_LAG_S = 0.1
_PREVIEW_POINTS = 400


def find_lag(reference: Floats, output: Floats, reach: int, *, most_error: float) -> int:
    """Return the lag, in frames, at which the tracks have the most similar shape.

    NaN marks an unvoiced frame. A steady offset (a gain, a detuning) does not count, so no lag can
    hide one. Nor does a lag gain by pushing frames out of the overlap: they keep their error.
    """
    reference = reference[: len(output)]
    if np.isnan(output).all() or np.all(output == output[0]):
        return 0
    back = min(reach, len(reference) // 2)
    lags = np.arange(-back, len(output) - len(reference) + back + 1)
    windows = sliding_window_view(np.pad(output, back, constant_values=np.inf), len(reference))
    # A lag may not bring an offset of its own, or any note would match any other.
    most_offset = np.abs(_offsets(windows[back : back + 1] - reference)).item() + most_error / 2

    def frame_errors(rows: Floats) -> Floats:
        differences = rows - reference
        offsets = np.nan_to_num(_offsets(differences).clip(-most_offset, most_offset), posinf=0)
        errors = np.fmin(np.abs(differences - offsets), most_error)
        return np.where(np.isnan(rows) & np.isnan(reference), 0, errors)

    unmoved = frame_errors(windows[back : back + 1])
    totals = [
        np.where(np.isinf(rows), unmoved, frame_errors(rows)).sum(axis=1)
        for rows in batches(windows)
    ]
    penalty = 1 + _PENALTY_AT_REACH * np.minimum(np.abs(lags) / reach, 1)
    return int(lags[((np.concatenate(totals) + 1e-3) * penalty + 1e-9 * np.abs(lags)).argmin()])


def overlap(reference: Floats, output: Floats, lag: int) -> tuple[Floats, Floats]:
    """Return the frames that both tracks have, once the lag is taken out."""
    reference, output = reference[max(-lag, 0) :], output[max(lag, 0) :]
    return reference[: len(output)], output[: len(reference)]


def _offsets(differences: Floats) -> Floats:
    """Return the median of each row's finite values, which sort first, or else infinity."""
    finite = np.isfinite(differences).sum(axis=1, keepdims=True)
    middle = np.take_along_axis(np.sort(differences, axis=1), finite // 2, axis=1)
    return np.where(finite, middle, np.inf)


def batches(windows: Floats) -> Iterator[Floats]:
    """Yield a few rows at a time, so that memory stays small."""
    step = max(1, _CELLS_PER_BATCH // windows.shape[1])
    for first in range(0, len(windows), step):
        stop_if_abandoned()
        yield windows[first : first + step]


def within_search(reference: Track, output: Track) -> tuple[Track, list[str]]:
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


def lag_warnings(family: str, lag_s: float) -> list[str]:
    """Warn of a lag that can be heard."""
    if abs(lag_s) < _LARGE_LAG_S:
        return []
    return [
        f"The output's {family} has a lag of {lag_s:+.2f} s, which the scores do not count: they "
        "are taken after alignment."
    ]


def preview(
    tracks: list[Floats], period_s: float, lag: int, *, peaks: bool = False
) -> Preview | None:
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

    return Preview(step * period_s, lag * period_s, points(reference), points(output))
