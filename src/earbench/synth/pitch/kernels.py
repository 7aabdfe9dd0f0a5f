"""The inner loops of pYIN and of Viterbi decoding. Importing this compiles them, or loads them."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core import event
from numpy.typing import NDArray

from earbench.audio import Samples
from earbench.core.events import Floats

_Function = TypeVar("_Function", bound=Callable[..., Any])
_TINY = float(np.finfo(np.float64).tiny)


class _Announcer(event.Listener):
    has_spoken = False

    def on_start(self, _: object) -> None:
        if not _Announcer.has_spoken:
            logging.getLogger(__name__).warning(
                "Compiling the pitch trackers, which takes some seconds. This happens only once."
            )
        _Announcer.has_spoken = True

    def on_end(self, _: object) -> None:
        pass


def _compiled(signature: str) -> Callable[[_Function], _Function]:
    def compile_now(function: _Function) -> _Function:
        with event.install_listener("numba:compile", _Announcer()):
            compiler = partial(njit, signature, nogil=True, error_model="numpy")
            try:
                return cast(_Function, compiler(cache=True)(function))
            except (OSError, RuntimeError):
                # There is no folder to keep it in, or that is full.
                return cast(_Function, compiler(cache=False)(function))

    return compile_now


@_compiled("f8(f8, f8)")
def _larger(one: float, other: float) -> float:
    """Unlike `max`, this ignores NaN, and so loops over it use vector instructions."""
    return one if one > other else other


@_compiled("void(f4[::1])")
def square_magnitudes(parts: Samples) -> None:
    """Replace complex numbers, given as real and imaginary parts in turn, by their power."""
    for index in range(len(parts) // 2):
        real, imaginary = parts[2 * index], parts[2 * index + 1]
        parts[2 * index], parts[2 * index + 1] = real * real + imaginary * imaginary, 0


@_compiled("void(f4[::1], f4[::1], f8[::1], f8[::1])")
def _normalised_difference(frame: Samples, correlation: Samples, sums: Floats, out: Floats) -> None:
    """Fill `out[lag]` from 2 on. The sums are in single precision, as librosa's are."""
    energy = frame[0] * frame[0]
    total = np.float32(2) * (correlation[0] - correlation[1])
    for lag in range(2, len(out)):
        energy += frame[lag - 1] * frame[lag - 1]
        difference = np.float32(2) * (correlation[0] - correlation[lag]) - energy
        total += difference
        out[lag], sums[lag] = difference, total
    for lag in range(len(out)):
        out[lag] /= sums[lag] / lag + _TINY


@_compiled("void(f8[::1], f8[::1], f8[::1], f8[::1])")
def _share_mass(depths: Floats, mass: Floats, falloff: Floats, shares: Floats) -> None:
    """Share each threshold's mass among the troughs below it, the first the most."""
    below = np.zeros(len(mass), np.int64)
    deepest = 0
    for trough in range(len(depths)):
        if depths[trough] < depths[deepest]:
            deepest = trough
        for step in range(len(mass) - 1, -1, -1):
            if depths[trough] >= (step + 1) * 0.01:
                break
            below[step] += 1
    rank, scale = np.zeros(len(mass), np.int64), np.empty(len(mass))
    for step in range(len(mass)):
        scale[step] = (1 - falloff[1]) / (1 - falloff[below[step]])
    for trough in range(len(depths)):
        share = 0.0
        for step in range(len(mass) - 1, -1, -1):
            if depths[trough] >= (step + 1) * 0.01:
                break
            share += scale[step] * falloff[rank[step]] * mass[step]
            rank[step] += 1
        shares[trough] = share
    unclaimed = 0.0
    for step in range(len(mass)):
        if not below[step]:
            unclaimed += mass[step]
    shares[deepest] += 0.01 * unclaimed


@_compiled("void(f4[:, ::1], f4[:, ::1], i8, i8, f8, f8[::1], f8[::1], f8[:, :, ::1])")
def pyin_observations(
    frames: Samples,
    correlations: Samples,
    shortest: int,
    longest: int,
    lowest_period: float,
    mass: Floats,
    falloff: Floats,
    out: Floats,
) -> None:
    """Fill `out[frame, voiced or unvoiced, bin]` with log probabilities."""
    bins = out.shape[2]
    curve, sums, voiced = np.zeros(longest + 1), np.ones(longest + 1), np.zeros(bins)
    depths, periods, shares = np.zeros(longest), np.zeros(longest), np.zeros(longest)
    for index in range(len(frames)):
        _normalised_difference(frames[index], correlations[index], sums, curve)
        found = 0
        for lag in range(shortest, longest + 1):
            here, shift = curve[lag], 0.0
            if lag == shortest:
                is_trough = here < curve[lag + 1]
            elif lag == longest:
                is_trough = here < curve[lag - 1]
            else:
                is_trough = here < curve[lag - 1] and here <= curve[lag + 1]
                if is_trough:
                    bend = curve[lag + 1] + curve[lag - 1] - 2 * here
                    slope = (curve[lag + 1] - curve[lag - 1]) / 2
                    shift = -slope / bend if abs(slope) < abs(bend) else 0.0
            if is_trough:
                depths[found], periods[found] = here, lag + shift
                found += 1
        if found:
            _share_mass(depths[:found], mass, falloff, shares)
        for trough in range(found):
            if shares[trough] > 0:
                nearest = max(0, int(np.rint(120 * np.log2(lowest_period / periods[trough]))))
                if nearest < bins:
                    voiced[nearest] = shares[trough]
        total, impossible = 0.0, np.log(_TINY)
        for place in range(bins):
            out[index, 0, place] = impossible
        for place in range(bins):
            if voiced[place]:
                total += voiced[place]
                out[index, 0, place], voiced[place] = np.log(voiced[place] + _TINY), 0
        unvoiced = np.log((1 - min(total, 1.0)) / bins + _TINY)
        for place in range(bins):
            out[index, 1, place] = unvoiced


@_compiled("void(f8[:, :, ::1], i8, i8, f8[:, ::1], f8[::1], f8[::1], f8)")
def advance(
    scores: Floats,
    first: int,
    stop: int,
    switch: Floats,
    leave: Floats,
    step: Floats,
    jump: float,
) -> None:
    """Add to each frame's log observations, from `first` on, the best score that leads there.

    A move's log probability is `switch[from layer, to layer] + leave[from bin] + step[bins moved]`,
    or `jump` beyond the steps. Being a sum, its maximum is taken one term at a time.
    """
    layers, bins, reach = scores.shape[1], scores.shape[2], len(step) - 1
    leaving = np.full(bins + 2 * reach, -np.inf)
    inner, best, tops = leaving[reach : reach + bins], np.empty(bins), np.empty(bins)
    for frame in range(first, stop):
        one, other = scores[frame - 1, 0], scores[frame - 1, layers - 1]
        for place in range(bins):
            tops[place] = _larger(one[place], other[place])
        top = tops[0]
        for place in range(bins):
            if tops[place] > top:
                top = tops[place]
        for layer in range(layers):
            from_one, from_other = switch[0, layer], switch[layers - 1, layer]
            for place in range(bins):
                inner[place] = (
                    _larger(one[place] + from_one, other[place] + from_other) + leave[place]
                )
                best[place] = top + jump
            for moved in range(reach + 1):
                lower, upper, cost = leaving[reach - moved :], leaving[reach + moved :], step[moved]
                for place in range(bins):
                    best[place] = _larger(best[place], _larger(lower[place], upper[place]) + cost)
            now = scores[frame, layer]
            for place in range(bins):
                now[place] += best[place]


@_compiled("void(f8[:, :, ::1], i8[::1], f8[:, ::1], f8[::1], f8[::1], f8)")
def trace_back(
    scores: Floats,
    path: NDArray[np.int64],
    switch: Floats,
    leave: Floats,
    step: Floats,
    jump: float,
) -> None:
    """Fill `path` with states (layer × bins + bin), given its last. Ties go to the first."""
    layers, bins = scores.shape[1], scores.shape[2]
    for frame in range(len(path) - 2, -1, -1):
        layer, target = path[frame + 1] // bins, path[frame + 1] % bins
        best, state = -np.inf, 0
        for source in range(layers):
            for place in range(bins):
                score, moved = scores[frame, source, place], abs(target - place)
                if moved < len(step):
                    score = score + switch[source, layer] + leave[place] + step[moved]
                else:
                    score += jump
                if score > best:
                    best, state = score, source * bins + place
        path[frame] = state
