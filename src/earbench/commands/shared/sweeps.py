"""Where a tool breaks: the strength at which its score is halfway from the clean one to chance.

Noise often makes a detector stick on, and its score then falls no further than that of a tool that
is always on. For a measurement that has no such figure, chance is zero.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from earbench.core.measurements import Detail, Measurement, Where

if TYPE_CHECKING:
    from earbench.conditions import Condition

BREAKING_POINT = "breaking_point"
_ROUNDING = 1e-9


class Breaking(NamedTuple):
    """A breaking point, or the reason why there is none."""

    strength: float | None
    reason: str = ""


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
    clean: float | None, points: Sequence[tuple[float, float | None]], chance: float = 0
) -> Breaking:
    """Interpolate the first fall halfway from `clean` to `chance`, going from mild to harsh."""
    if not clean:
        return Breaking(None, f"the clean score is {'undefined' if clean is None else 'zero'}")
    if clean <= chance + _ROUNDING:
        return Breaking(None, f"the clean score is no better than chance, {chance:.3f}")
    half = (clean + chance) / 2
    last: tuple[float, float] | None = None
    for strength, score in points:
        if score is None:
            return Breaking(None, f"the score at {strength:g} is undefined")
        if score > half:
            last = strength, score
        elif last:
            return Breaking(last[0] + (strength - last[0]) * (last[1] - half) / (last[1] - score))
        elif score == half:
            return Breaking(strength)
        else:
            return Breaking(None, f"already broken at {strength:g}, the mildest strength")
    return Breaking(None, f"not broken at {points[-1][0]:g}, the harshest strength")


def measure_sweeps(
    scores: Sequence[tuple["Condition", Measurement | None]],
    metric: str,
    where: Where,
    chance: float = 0,
) -> Iterator[Measurement | Detail]:
    """Yield the breaking points and the curve of each sweep, from one tool's `metric`."""
    clean_score = next((score for x, score in scores if x.is_clean), None)
    clean = clean_score.value if clean_score else None
    sweeps: dict[str, list[tuple[Condition, Measurement | None]]] = {}
    for condition, score in sorted(scores, key=lambda pair: pair[0].harshness):
        if condition.strength is not None:
            sweeps.setdefault(condition.name, []).append((condition, score))
    for name, sweep in sweeps.items():
        mildest, harshest = sweep[0][0], sweep[-1][0]
        points = [(x.strength or 0.0, score.value if score else None) for x, score in sweep]
        sides = {"lower" if points[-1][0] < points[0][0] else "higher": points}
        if (neutral := mildest.neutral) is not None:
            origin = [x for x in points if x[0] == neutral] or [(neutral, clean)]
            lower = [x for x in points if x[0] < neutral]
            higher = [x for x in points if x[0] > neutral]
            sides = {x: origin + rest for x, rest in (("lower", lower), ("higher", higher)) if rest}
        place = {**where, "condition": name}
        found = {
            side: find_breaking_point(clean, ordered, chance) for side, ordered in sides.items()
        }
        for side, breaking in found.items():
            yield Measurement(
                BREAKING_POINT,
                breaking.strength,
                harshest.parameter,
                "lower" if side == "lower" else "higher",
                where={**place, "statistic": side} if len(found) > 1 else place,
            )
        # Clean is a point of the curve too, where some strength changes nothing.
        curve = {} if neutral is None else {neutral: clean_score}
        curve |= {x.strength or 0.0: score for x, score in sweep}
        data = {
            "parameter": harshest.parameter,
            "metric": metric,
            "clean": clean,
            "chance": chance,
            "points": [[at, x and x.value, x and x.interval] for at, x in sorted(curve.items())],
            "breaking_points": [{"side": side, **x._asdict()} for side, x in found.items()],
        }
        yield Detail("sweep", place, data)
