"""The inner loops of pYIN and of Viterbi decoding. Importing this compiles them, or loads them."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core import event
from numpy.typing import NDArray

from earbench.audio import Samples
from earbench.events import Floats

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
            compiler = njit(signature, cache=True, nogil=True, error_model="numpy")
            return cast(_Function, compiler(function))

    return compile_now


@_compiled("void(f4[::1], f4[::1], f8[::1])")
def _normalised_difference(frame: Samples, correlation: Samples, out: Floats) -> None:
    """Fill `out[lag]`. The sums are in single precision, as librosa's are."""
    energy = frame[0] * frame[0]
    total = np.float32(2) * (correlation[0] - correlation[1])
    out[1] = total / (total + _TINY)
    for lag in range(2, len(out)):
        energy += frame[lag - 1] * frame[lag - 1]
        difference = np.float32(2) * (correlation[0] - correlation[lag]) - energy
        total += difference
        out[lag] = difference / (np.float64(total) / lag + _TINY)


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
    rank = np.zeros(len(mass), np.int64)
    for trough in range(len(depths)):
        share = 0.0
        for step in range(len(mass) - 1, -1, -1):
            if depths[trough] >= (step + 1) * 0.01:
                break
            share += (
                (1 - falloff[1]) / (1 - falloff[below[step]]) * falloff[rank[step]] * mass[step]
            )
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
    curve, voiced = np.zeros(longest + 1), np.zeros(bins)
    depths, periods, shares = np.zeros(longest), np.zeros(longest), np.zeros(longest)
    for index in range(len(frames)):
        _normalised_difference(frames[index], correlations[index], curve)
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
            total += voiced[place]
            out[index, 0, place] = np.log(voiced[place] + _TINY) if voiced[place] else impossible
            voiced[place] = 0
        unvoiced = np.log((1 - min(total, 1.0)) / bins + _TINY)
        for place in range(bins):
            out[index, 1, place] = unvoiced


@_compiled("void(f8[:, :, ::1], i8, i8, f8[:, :, :, ::1], f8)")
def advance(scores: Floats, first: int, stop: int, moves: Floats, jump: float) -> None:
    """Add to each frame's log observations, from `first` on, the best score that leads there.

    `moves[from layer, to layer, offset, from bin]` are log transitions within a band. Any
    transition outside it has the log probability `jump`.
    """
    layers, bins = scores.shape[1], scores.shape[2]
    reach = moves.shape[2] // 2
    best = np.empty(bins + 2 * reach)
    for frame in range(first, stop):
        top = -np.inf
        for layer in range(layers):
            for place in range(bins):
                top = max(top, scores[frame - 1, layer, place])
        for layer in range(layers):
            for place in range(len(best)):
                best[place] = top + jump
            for source in range(layers):
                before = scores[frame - 1, source]
                for offset in range(2 * reach + 1):
                    move, reached = moves[source, layer, offset], best[offset : offset + bins]
                    for place in range(bins):
                        score = before[place] + move[place]
                        reached[place] = score if score > reached[place] else reached[place]
            now, reached = scores[frame, layer], best[reach : reach + bins]
            for place in range(bins):
                now[place] += reached[place]


@_compiled("void(f8[:, :, ::1], f8[:, :, :, ::1], f8, i8[::1])")
def trace_back(scores: Floats, moves: Floats, jump: float, path: NDArray[np.int64]) -> None:
    """Fill `path` with states (layer × bins + bin), given its last. Ties go to the first."""
    layers, bins = scores.shape[1], scores.shape[2]
    reach = moves.shape[2] // 2
    for frame in range(len(path) - 2, -1, -1):
        layer, target = path[frame + 1] // bins, path[frame + 1] % bins
        best = -np.inf
        for source in range(layers):
            for place in range(bins):
                offset = target - place + reach
                move = moves[source, layer, offset, place] if 0 <= offset <= 2 * reach else jump
                score = scores[frame, source, place] + move
                if score > best:
                    best, path[frame] = score, source * bins + place
