"""The value language: `1.2±0.2`, `≈440`, `~5`, `>400`, `[1, 2)`, with `ε` and `∞`."""

import math
import re
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from earbench.core.descriptions import short_number
from earbench.errors import EarbenchError

# What a bare number allows either way, and the usual value of ε.
EXACT_WITHIN = 0.001

_MAX_LENGTH = 200
_LARGEST = 1e100
_INFINITY = Decimal("Infinity")
_SPELLINGS = {
    "−": "-", "+/-": "±", "+-": "±", "~=": "≈", "approx": "≈", ">=": "≥", "<=": "≤", "==": "",
    "infinity": "∞", ".inf": "∞", "inf": "∞", "epsilon": "ε", "eps": "ε", "ϵ": "ε",
}  # fmt: skip
_SPELLING = re.compile("|".join(map(re.escape, _SPELLINGS)))
_NUMBER = r" *([-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]{1,3})?|∞|ε)) *"
_PREFIXED = re.compile(rf"([≈~><≥≤]?){_NUMBER}")
_WITH_TOLERANCE = re.compile(rf"{_NUMBER}±{_NUMBER}(%?)")
_INTERVAL = re.compile(rf"([\[(]){_NUMBER},{_NUMBER}([\])])")


class Range(NamedTuple):
    """The numbers that an expression accepts: `low` to `high`, both included.

    An open end is held as the next float inside. `anchor` is the value aimed at.
    """

    text: str
    low: float
    high: float
    anchor: float
    is_bare: bool = False
    uses_epsilon: bool = False

    def accepts(self, value: float | None) -> bool:
        """Whether `value` is known and inside."""
        return value is not None and self.low <= value <= self.high

    def explain_miss(self, value: float, unit: str = "") -> str:
        """Say by how much a value that is not accepted lies outside."""
        edge = self.low if value < self.low else self.high
        if math.nextafter(value, edge) == edge:
            return f"is at the end that {self.text} leaves out"
        side = "below" if value < self.low else "above"
        gap = abs(value - (self.anchor if self.is_bare else edge))
        return f"is {short_number(gap)}{unit and ' '}{unit} {side} {self.text}"


@lru_cache(maxsize=4096)
def parse_range(
    text: str, *, tolerance: float = EXACT_WITHIN, epsilon: float = EXACT_WITHIN
) -> Range:
    """Read an expression. A bare number accepts `tolerance` either way."""
    text = " ".join(text.split())
    if not text:
        raise EarbenchError('the value is empty. One that starts with > needs quotes: ">1".')
    if len(text) > _MAX_LENGTH:
        raise EarbenchError(f"a value may have at most {_MAX_LENGTH} characters.")
    spelt = _SPELLING.sub(lambda found: _SPELLINGS[found[0]], text.lower()).strip()

    # Decimal arithmetic makes 0.3±0.1 end at 0.2, as it does on paper.
    def number(word: str) -> Decimal:
        value = Decimal(word.replace("ε", repr(epsilon)).replace("∞", "Infinity"))
        if value.is_finite() and abs(value) > _LARGEST:
            raise EarbenchError(
                f"{text!r} holds a number beyond ±{_LARGEST:g}. For no limit, write ∞."
            )
        return value

    is_bare = False
    if found := _PREFIXED.fullmatch(spelt):
        anchor = number(found[2])
        low, high = _around(found[1], anchor, Decimal(repr(tolerance)))
        opens, is_bare = (found[1] == ">", found[1] == "<"), not found[1]
    elif found := _WITH_TOLERANCE.fullmatch(spelt):
        anchor, spread = number(found[1]), number(found[2])
        if spread < 0 or anchor.is_infinite() or (found[3] and spread.is_infinite()):
            raise EarbenchError(f"{text!r} needs a finite centre and a tolerance of 0 or more.")
        spread = abs(anchor) * spread / 100 if found[3] else spread
        low, high, opens = anchor - spread, anchor + spread, (False, False)
    elif found := _INTERVAL.fullmatch(spelt):
        low, high = number(found[2]), number(found[3])
        ends = [end for end in (low, high) if end.is_finite()]
        anchor = sum(ends, Decimal(0)) / max(len(ends), 1)
        opens = (found[1] == "(", found[4] == ")")
    else:
        raise EarbenchError(f"{text!r} is not a value. {_advice(spelt)}")

    lowest = math.nextafter(float(low), math.inf) if opens[0] else float(low)
    highest = math.nextafter(float(high), -math.inf) if opens[1] else float(high)
    if lowest > highest or lowest == math.inf or highest == -math.inf:
        raise EarbenchError(f"no number can satisfy {text!r}.")
    # `<∞` aims at nothing, as `(-∞, ∞)` does.
    aim = float(anchor) if math.isfinite(anchor) else 0.0
    return Range(text, lowest, highest, aim, is_bare, "ε" in spelt)


def parse_count(text: str, *, epsilon: float = EXACT_WITHIN) -> Range:
    """Read a count, where a bare number means at least that many, and 0 means none."""
    count = parse_range(text, tolerance=0, epsilon=epsilon)
    if not count.is_bare:
        return count
    if count.anchor < 0 or not count.anchor.is_integer():
        raise EarbenchError(f"{text!r} is not a count: write a whole number, 0 or more.")
    if count.anchor == 0:
        return count
    return Range(f"≥{count.text}", count.low, math.inf, count.anchor)


def _around(prefix: str, value: Decimal, tolerance: Decimal) -> tuple[Decimal, Decimal]:
    if prefix in (">", "≥"):
        return value, _INFINITY
    if prefix in ("<", "≤"):
        return -_INFINITY, value
    if value.is_infinite():
        return value, value
    if prefix == "~":
        return min(value / 10, value * 10), max(value / 10, value * 10)
    spread = abs(value) / 20 if prefix == "≈" else tolerance
    return value - spread, value + spread


def _advice(spelt: str) -> str:
    if spelt[:1] in ("(", "[") and spelt[-1] not in ")]":
        return 'Inside a list, an interval needs quotes: "(1, 2]".'
    if re.search(r"\d,\d", spelt):
        return "Write decimals with a point, and no separator of thousands."
    if re.search(r"\d *(k?hz|m?s|sec)\b|\d:\d", spelt):
        return "Write plain seconds or hertz, without a unit."
    return 'Try 1.5, 1.5±0.2, ≈440, ~5, ">400" or "[1, 2)".'
