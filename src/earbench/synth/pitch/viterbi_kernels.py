"""The inner loops of Viterbi decoding. Importing this compiles them, or loads them."""

import numpy as np

from earbench.core.events import Floats, Indices
from earbench.synth.pitch.compiling import compiled


@compiled("f8(f8, f8)")
def _larger(one: float, other: float) -> float:
    """Unlike `max`, this ignores NaN, and so loops over it use vector instructions."""
    return one if one > other else other


@compiled("f8(f8[::1], f8[::1], f8[::1])", allocates=False)
def _largest(one: Floats, other: Floats, scratch: Floats) -> float:
    """Return the largest value in two arrays. Halving lets it use vector instructions too."""
    count = len(one)
    for place in range(count):
        scratch[place] = _larger(one[place], other[place])
    while count > 1:
        half = count // 2
        count -= half
        upper = scratch[count:]
        for place in range(half):
            scratch[place] = _larger(scratch[place], upper[place])
    return float(scratch[0])


@compiled("void(f8[::1], f8[::1], f8[::1])", allocates=False)
def _spread(leaving: Floats, step: Floats, best: Floats) -> None:
    """Raise `best` to the best move within reach. `leaving` is longer by the reach at each end."""
    reach = len(step) - 1
    # Two distances at a time, so that `best` is read and written half as often.
    for near in range(0, reach + 1, 2):
        far = min(near + 1, reach)
        near_below, near_above = leaving[reach - near :], leaving[reach + near :]
        far_below, far_above = leaving[reach - far :], leaving[reach + far :]
        near_cost, far_cost = step[near], step[far]
        for place in range(len(best)):
            from_near = _larger(near_below[place], near_above[place]) + near_cost
            from_far = _larger(far_below[place], far_above[place]) + far_cost
            best[place] = _larger(best[place], _larger(from_near, from_far))


@compiled("void(f8[:, :, ::1], f8[:, :, ::1], f8[::1], f8[:, ::1], f8[::1], f8[::1], f8)")
def advance(
    observed: Floats,
    scores: Floats,
    tops: Floats,
    switch: Floats,
    leave: Floats,
    step: Floats,
    jump: float,
) -> None:
    """Fill `scores[frame + 1]` with `observed[frame]` plus the best score that leads there.

    `tops[frame]` gets the largest of `scores[frame]`. A move's log probability is
    `switch[from layer, to layer] + leave[from bin] + step[bins moved]`, or `jump` beyond the steps.
    Being a sum, its maximum is taken one term at a time.
    """
    layers, bins, reach = scores.shape[1], scores.shape[2], len(step) - 1
    leaving = np.full(bins + 2 * reach, -np.inf)
    inner, best = leaving[reach : reach + bins], np.empty(bins)
    # No best path passes a state that is observed this much worse than its twin in the other
    # layer: it would gain more by going through the twin than two switches can cost.
    hopeless = 1 - 2 * min(switch[0, 0], switch[0, -1], switch[-1, 0], switch[-1, -1])
    for frame in range(len(observed)):
        one, other = scores[frame, 0], scores[frame, layers - 1]
        tops[frame] = _largest(one, other, best)
        by_jump = tops[frame] + jump
        for layer in range(layers):
            from_one, from_other = switch[0, layer], switch[layers - 1, layer]
            seen, twin = observed[frame, layer], observed[frame, layers - 1 - layer]
            hopeful = 0
            for place in range(bins):
                inner[place] = (
                    _larger(one[place] + from_one, other[place] + from_other) + leave[place]
                )
                best[place] = by_jump
                hopeful += seen[place] + hopeless > twin[place]
            if hopeful > bins // 4:
                _spread(leaving, step, best)
            else:
                # Few of pYIN's voiced states have any hope, so those are done one by one.
                for place in range(bins):
                    if seen[place] + hopeless > twin[place]:
                        _spread(leaving[place:], step, best[place : place + 1])
            now = scores[frame + 1, layer]
            for place in range(bins):
                now[place] = seen[place] + best[place]


@compiled(
    "void(f8[:, :, ::1], f8[::1], i8[::1], f8[:, ::1], f8[::1], f8[::1], f8)", allocates=False
)
def trace_back(
    scores: Floats,
    tops: Floats,
    path: Indices,
    switch: Floats,
    leave: Floats,
    step: Floats,
    jump: float,
) -> None:
    """Fill `path` with states (layer × bins + bin), given its last. Ties go to the first."""
    layers, bins = scores.shape[1], scores.shape[2]
    for frame in range(len(path) - 2, -1, -1):
        layer, target = path[frame + 1] // bins, path[frame + 1] % bins
        # Look within a step first, and everywhere only if a jump could do as well.
        for reach in (len(step) - 1, bins):
            best, state = -np.inf, 0
            for source in range(layers):
                for place in range(max(target - reach, 0), min(target + reach + 1, bins)):
                    score, moved = scores[frame, source, place], abs(target - place)
                    if moved < len(step):
                        score = score + switch[source, layer] + leave[place] + step[moved]
                    else:
                        score += jump
                    if score > best:
                        best, state = score, source * bins + place
            path[frame] = state
            if best > tops[frame] + jump:
                break
