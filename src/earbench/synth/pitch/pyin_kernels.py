"""The inner loops of pYIN. Importing this compiles them, or loads them.

To give librosa's answer on every frame, these round as librosa does: sums run in order, and those
of the difference function are in single precision.
"""

import numpy as np

from earbench.audio import Samples
from earbench.core.events import Floats, Indices
from earbench.synth.pitch.compiling import compiled

_TINY = float(np.finfo(np.float64).tiny)


@compiled("void(f4[::1], f4)", allocates=False)
def square_magnitudes(parts: Samples, scale: float) -> None:
    """Replace complex numbers, given as real and imaginary parts in turn, by their scaled power."""
    for index in range(len(parts) // 2):
        real, imaginary = scale * parts[2 * index], scale * parts[2 * index + 1]
        parts[2 * index], parts[2 * index + 1] = real * real + imaginary * imaginary, 0


@compiled("void(f4[::1], f4[::1], f4[:, ::1], f8[::1])", allocates=False)
def _normalised_difference(
    frame: Samples, correlation: Samples, scratch: Samples, out: Floats
) -> None:
    """Fill `out[lag]`, from 2 on, with YIN's difference over its mean up to that lag."""
    differences, sums = scratch[0], scratch[1]
    at_zero = correlation[0]
    energy = frame[0] * frame[0]
    total = np.float32(2) * (at_zero - correlation[1])
    for lag in range(2, len(out)):
        energy += frame[lag - 1] * frame[lag - 1]
        difference = np.float32(2) * (at_zero - correlation[lag]) - energy
        total += difference
        differences[lag], sums[lag] = difference, total
    for lag in range(len(out)):
        out[lag] = differences[lag] / (sums[lag] / np.float64(np.int32(lag)) + _TINY)


@compiled("i8(f8[::1], i8, f8[::1], f8[::1])", allocates=False)
def _find_troughs(curve: Floats, shortest: int, depths: Floats, periods: Floats) -> int:
    """List the troughs from lag `shortest` on, and return how many there are.

    A period is refined by the parabola through its neighbours, except at either end.
    """
    part = curve[shortest:]
    found = 0
    if part[0] < part[1]:
        depths[0], periods[0], found = part[0], shortest, 1
    for at in range(len(part) - 2):
        before, here, after = part[at], part[at + 1], part[at + 2]
        if (here < before) & (here <= after):
            bend, slope = after + before - 2 * here, (after - before) / 2
            shift = -slope / bend if abs(slope) < abs(bend) else 0.0
            depths[found], periods[found] = here, shortest + at + 1 + shift
            found += 1
    if part[-1] < part[-2]:
        depths[found], periods[found] = part[-1], len(curve) - 1
        found += 1
    return found


@compiled("void(f8[::1], f8[::1], f8[::1], f8[::1], i8[:, ::1], f8[::1])", allocates=False)
def _share_mass(
    depths: Floats, mass: Floats, falloff: Floats, scales: Floats, scratch: Indices, shares: Floats
) -> None:
    """Share each threshold's `mass` among the troughs below it, the first the most.

    Of n such troughs, number k gets `scales[n] * falloff[k]`. A threshold with none gives a
    hundredth of its mass to the deepest trough.
    """
    below, rank = scratch[0], scratch[1]
    for step in range(len(mass)):
        below[step] = rank[step] = 0
    deepest = 0
    for trough in range(len(depths)):
        if depths[trough] < depths[deepest]:
            deepest = trough
        for step in range(len(mass) - 1, -1, -1):
            if depths[trough] >= (step + 1) * 0.01:
                break
            below[step] += 1
    for trough in range(len(depths)):
        share = 0.0
        for step in range(len(mass) - 1, -1, -1):
            if depths[trough] >= (step + 1) * 0.01:
                break
            share += scales[below[step]] * falloff[rank[step]] * mass[step]
            rank[step] += 1
        shares[trough] = share
    unclaimed = 0.0
    for step in range(len(mass)):
        if not below[step]:
            unclaimed += mass[step]
    shares[deepest] += 0.01 * unclaimed


@compiled("void(f8[::1], f8[::1], f8, f8[:, ::1])", allocates=False)
def _log_probabilities(periods: Floats, shares: Floats, lowest_period: float, out: Floats) -> None:
    """Fill `out[voiced or unvoiced, bin]`. Of troughs in one bin, the longest period counts."""
    voiced, unvoiced = out[0], out[1]
    bins, impossible = len(voiced), np.log(_TINY)
    for place in range(bins):
        voiced[place] = impossible
    total, last = 0.0, -1
    # From the longest period to the shortest, which is from the lowest bin up.
    for trough in range(len(periods) - 1, -1, -1):
        if shares[trough] > 0:
            nearest = max(0, int(np.rint(120 * np.log2(lowest_period / periods[trough]))))
            if last < nearest < bins:
                voiced[nearest], last = np.log(shares[trough] + _TINY), nearest
                total += shares[trough]
    rest = np.log((1 - min(total, 1.0)) / bins + _TINY)
    for place in range(bins):
        unvoiced[place] = rest


@compiled("void(f4[:, ::1], f4[:, ::1], i8, i8, f8, f8[::1], f8[::1], f8[::1], f8[:, :, ::1])")
def observations(
    frames: Samples,
    correlations: Samples,
    shortest: int,
    longest: int,
    lowest_period: float,
    mass: Floats,
    falloff: Floats,
    scales: Floats,
    out: Floats,
) -> None:
    """Fill `out[frame, voiced or unvoiced, bin]` with log probabilities."""
    curve, running = np.empty(longest + 1), np.zeros((2, longest + 1), np.float32)
    depths, periods, shares = np.empty(longest), np.empty(longest), np.empty(longest)
    counts = np.empty((2, len(mass)), np.int64)
    for index in range(len(frames)):
        _normalised_difference(frames[index], correlations[index], running, curve)
        found = _find_troughs(curve, shortest, depths, periods)
        if found:
            _share_mass(depths[:found], mass, falloff, scales, counts, shares)
        _log_probabilities(periods[:found], shares, lowest_period, out[index])
