"""Where a tool breaks: the strength at which its score is halfway from the clean one to chance.

Noise often makes a detector stick on, and its score then falls no further than that of a tool that
is always on. Where no such figure is measured, chance is the metric's worst value. A score of which
lower is better, such as an error rate, rises towards it.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from earbench.core.details.summary import declare
from earbench.core.details.sweep import BreakingPoint, Point, Sweep
from earbench.core.measurements import QUERY_SECONDS, Better, Detail, Measurement, Where
from earbench.core.metrics import Metric, Ratio

if TYPE_CHECKING:
    from earbench.conditions import Condition

BREAKING_POINT = "breaking_point"
_DECLARED = Metric(
    BREAKING_POINT,
    "breaking point",
    is_headline=True,
    role="derived",
    description="The strength of a sweep at which the headline first gets halfway from its "
    "clean value to chance, going from mild to harsh and interpolating linearly. Chance is "
    "the clean "
    "`chance_f1` or `chance_top1`, which is what a detector scores once noise keeps it "
    "switched on. For written expectations and other scores it is zero, and for an error "
    "rate it is the worst value. A suite that has no F1, because it only counts or forbids "
    "events, follows `pass_rate`.\n\n"
    "It is null if the tool is not broken at the harshest strength, or if the clean score "
    "is undefined or no better than chance. It is also null if the tool is already broken "
    "at the mildest strength, unless some strength changes nothing, as a speed of 1 does; "
    "it is then interpolated from there. A sweep that goes both ways, such as "
    "speed:0.9,0.95,1.05,1.1, has two, whose `statistic` is `lower` and `higher`. The "
    "run's `sweep` details hold the curve and the reason for a null.",
)
_ROUNDING = 1e-9

_Scores = Sequence[tuple["Condition", Measurement | None]]
# Pairs of a strength and a score, from mild to harsh.
_Curve = Sequence[tuple[float, float | None]]


def condition_where(condition: "Condition") -> Where:
    """Say in a `where` which condition was used."""
    if condition.strength is None:
        return {"condition": condition.name}
    strength = condition.strength
    return {
        "condition": condition.name,
        "strength": int(strength) if strength % 1 == 0 else strength,
    }


def find_breaking_point(
    clean: float | None,
    points: _Curve,
    chance: float | None = 0,
    *,
    rises: bool = False,
    side: str = "higher",
) -> BreakingPoint:
    """Interpolate where the score first gets halfway from `clean` to `chance`."""
    sign = -1 if rises else 1
    if clean is None or (clean == 0 and not rises):
        state = "undefined" if clean is None else "zero"
        return BreakingPoint(side, None, f"the clean score is {state}")
    if chance is None:
        return BreakingPoint(side, None, "the metric declares no worst value")
    if sign * (clean - chance) <= _ROUNDING:
        return BreakingPoint(side, None, f"the clean score is no better than chance, {chance:.3f}")
    half = (clean + chance) / 2
    last: tuple[float, float] | None = None
    for strength, score in points:
        if score is None:
            return BreakingPoint(side, None, f"the score at {strength:g} is undefined")
        if sign * (score - half) > 0:
            last = strength, score
        elif last:
            share = (last[1] - half) / (last[1] - score)
            return BreakingPoint(side, last[0] + (strength - last[0]) * share)
        elif score == half:
            return BreakingPoint(side, strength)
        else:
            reason = f"already broken at {strength:g}, the mildest strength"
            return BreakingPoint(side, None, reason)
    return BreakingPoint(side, None, f"not broken at {points[-1][0]:g}, the harshest strength")


def measure_sweeps(
    scores: _Scores, metric: Metric, where: Where, chance: float | None = None
) -> Iterator[Measurement | Detail]:
    """Yield the breaking points and the curve of each sweep, from one subject's `metric`.

    `chance` is what a useless tool scores on these recordings, if that was measured.
    """
    chance = _worst(metric) if chance is None else chance
    rises = metric.better == "lower"
    clean_score = next((score for x, score in scores if x.is_clean), None)
    clean = clean_score.value if clean_score else None
    sweeps: dict[str, list[tuple[Condition, Measurement | None]]] = {}
    for condition, score in sorted(scores, key=lambda pair: pair[0].harshness):
        if condition.strength is not None:
            sweeps.setdefault(condition.name, []).append((condition, score))
    for name, sweep in sweeps.items():
        neutral, parameter = sweep[0][0].neutral, sweep[-1][0].parameter or ""
        place = {**where, "condition": name}
        found = [
            find_breaking_point(clean, curve, chance, rises=rises, side=side)
            for side, curve in _sides(sweep, clean).items()
        ]
        # Clean is a point of the curve too, where some strength changes nothing.
        drawn = {} if neutral is None else {neutral: clean_score}
        drawn |= {x.strength or 0.0: score for x, score in sweep}
        curve = Sweep(parameter, metric.name, clean, _points(drawn), found, chance or 0, rises)
        yield from _recorded(curve, metric, place)


def measure_length_sweep(
    scores: Mapping[float, Measurement], clean: float | None, metric: Metric, where: Where
) -> Iterator[Measurement | Detail]:
    """Yield the breaking point and the curve of a share that falls as queries get shorter.

    `scores` are those of one condition by length, and `clean` that of the longest clean queries.
    """
    points = _points(scores)
    found = find_breaking_point(clean, [(x.strength, x.score) for x in points[::-1]], side="lower")
    return _recorded(Sweep(QUERY_SECONDS, metric.name, clean, points, [found]), metric, where)


def _points(scores: Mapping[float, Measurement | None]) -> list[Point]:
    return [
        Point(at, x.value, x.interval) if x else Point(at, None, None)
        for at, x in sorted(scores.items())
    ]


def _recorded(sweep: Sweep, metric: Metric, where: Where) -> Iterator[Measurement | Detail]:
    for point in sweep.breaking_points:
        better: Better = "lower" if point.side == "lower" else "higher"
        own = {**where, "statistic": point.side} if len(sweep.breaking_points) > 1 else where
        yield Measurement(BREAKING_POINT, point.strength, sweep.parameter, better, where=own)
    yield sweep.at(where)
    yield declare([_DECLARED, metric], where, columns=[], title="Breaking points")


def _worst(metric: Metric) -> float | None:
    if metric.worst is not None:
        return metric.worst
    if metric.better == "higher":
        return 0.0
    is_share = isinstance(metric, Ratio) and metric.denominator and metric.scale == "share"
    return 1.0 if metric.better == "lower" and is_share else None


def _sides(sweep: _Scores, clean: float | None) -> dict[str, _Curve]:
    """Split a sweep by the direction in which its strengths get harsher."""
    points = [(x.strength or 0.0, score.value if score else None) for x, score in sweep]
    neutral = sweep[0][0].neutral
    if neutral is None:
        return {"lower" if points[-1][0] < points[0][0] else "higher": points}
    origin = [x for x in points if x[0] == neutral] or [(neutral, clean)]
    lower = [x for x in points if x[0] < neutral]
    higher = [x for x in points if x[0] > neutral]
    return {side: origin + rest for side, rest in (("lower", lower), ("higher", higher)) if rest}
