import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from earbench.entries.values import parse_count, parse_range
from earbench.errors import EarbenchError


@pytest.mark.parametrize(
    ("spellings", "inside", "outside"),
    [
        (["5", "5.0", "5e0", "+5", "==5"], [4.999, 5, 5.001], [4.9989, 5.0011]),
        (["0.3±0.1", "0.3 +- 0.1", "0.3+/-.1", "3e-1±1E-1"], [0.2, 0.4], [0.1999, 0.4001]),
        (["200±10%"], [180, 220], [179.9, 220.1]),
        (["≈100", "~=100", "approx 100"], [95, 105], [94.99, 105.01]),
        (["≈-100", "≈−100"], [-105, -95], [-94.9, 100]),
        (["~0.5"], [0.05, 5], [0.049, 5.01]),
        (["~-5"], [-50, -0.5], [-0.4, 5]),
        ([">2", "> 2", "(2, ∞)", "(2,inf]"], [2.0001, 1e300], [2]),
        (["≥2", ">=2", "[2, .inf)", "[2, Infinity)"], [2, 1e300], [1.9999]),
        (["<2", "(-∞, 2)", "(-inf, 2)"], [1.9999, -1e300], [2]),
        (["≤2", "<=2"], [2], [2.0001]),
        (["[1, 2]"], [1, 2], [0.9999, 2.0001]),
        (["[1, 2)"], [1, 1.9999], [0.9999, 2]),
        (["(1, 2]"], [1.0001, 2], [1, 2.0001]),
        (["(1, 2)"], [1.5], [1, 2]),
        (["1±ε", "1+-eps", "1 ± epsilon"], [0.999, 1.001], [0.998, 1.4]),
        ([">ε"], [0.002], [0.001]),
        (["<∞", "0±∞"], [0, 1e300], [math.nan]),
    ],
)
def test_each_form_accepts_what_it_says(spellings, inside, outside):
    for text in spellings:
        wanted = parse_range(text)
        assert [x for x in inside if not wanted.accepts(x)] == [], text
        assert [x for x in outside if wanted.accepts(x)] == [], text


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("", "quotes"),
        ("1,5", "with a point"),
        ("(1", "needs quotes"),
        ("5 kHz", "without a unit"),
        ("1:30", "plain seconds"),
        ("[3, 1]", "no number can"),
        ("(1, 1)", "no number can"),
        (">∞", "no number can"),
        ("1±-2", "0 or more"),
        ("nan", "not a value"),
        ("9" * 500, "at most"),
    ],
)
def test_mistakes_are_explained(text, advice):
    with pytest.raises(EarbenchError, match=advice):
        parse_range(text)


def test_a_bare_count_is_a_minimum_except_for_zero():
    accepted = {
        text: [n for n in range(6) if parse_count(text).accepts(n)]
        for text in ("3", "0", "[3, 3]", "<2")
    }
    assert accepted == {"3": [3, 4, 5], "0": [0], "[3, 3]": [3], "<2": [0, 1]}


@given(st.integers(-(10**6), 10**6), st.integers(0, 10**4), st.integers(-2, 2))
def test_the_ends_of_a_tolerance_are_where_exact_arithmetic_puts_them(centre, spread, step):
    wanted = parse_range(f"{centre / 1000}±{spread / 1000}")
    for edge in (centre - spread, centre + spread):
        point = Fraction(edge + step, 1000)
        assert wanted.accepts(float(point)) == (abs(edge + step - centre) <= spread)


@given(st.text("0123456789.,e+-±≈~<>=[]() ε∞%", max_size=12))
def test_any_text_is_a_range_or_a_clear_error(text):
    try:
        wanted = parse_range(text)
    except EarbenchError:
        return
    assert wanted.low <= wanted.high
    assert math.isfinite(wanted.anchor)
