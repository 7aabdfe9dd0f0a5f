"""Lining an output up with its reference. A positive lag means that the output is late."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earbench.core.events import Floats
from earbench.support.parallel import stop_if_abandoned

_CELLS_PER_BATCH = 1 << 16
# A lag of the whole reach must lower the error by a fifth, or steady sounds would get chance lags.
_PENALTY_AT_REACH = 0.25


def padded_alignment(reference: Floats, output: Floats, reach: int) -> tuple[Floats, Floats]:
    """Align as nas-eval does: pad the output with zeros, and take the least absolute error.

    Where nas-eval refuses an output that is too short, the reference is cut to its length.
    """
    reference = reference[: len(output)]
    if not len(reference):
        return reference, reference
    windows = sliding_window_view(np.pad(output, reach), len(reference))[:-1]
    errors = [np.abs(rows - reference).mean(axis=1) for rows in _batches(windows)]
    return reference, windows[np.concatenate(errors).argmin()]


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
        for rows in _batches(windows)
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


def _batches(windows: Floats) -> Iterator[Floats]:
    step = max(1, _CELLS_PER_BATCH // windows.shape[1])
    for first in range(0, len(windows), step):
        stop_if_abandoned()
        yield windows[first : first + step]
