"""A user's own measure: `function(reference, output, sample_rate)`, named as `file.py:function`.

It returns a number, which takes the function's name, or a dictionary of numbers by name. Its
attribute `better` may say "higher" or "lower", for all its figures or in a dictionary for each.
What it measures is known only once it has run, so each pair's result declares that.
"""

import numbers
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

from earbench.audio import Samples
from earbench.errors import ToolError
from earbench.support.seeding import seeded
from earbench.support.user_code import describe_error
from earbench.synth.features import Analysis
from earbench.synth.measures.measure import Comparison, Measure, PairMetric, needed_value, one_value
from earbench.synth.sound import Sound

_MOST_FIGURES = 100
_LONGEST_S = 3600


@cache
def own_measure(name: str) -> Measure:
    """Return the measure of `file.py:function`, or of the plug-in with that name."""
    return Measure((name,), [], partial(_compare, name), is_aligned=True, longest_s=_LONGEST_S)


def declared_metrics(directions: Mapping[str, Any]) -> list[PairMetric]:
    """Declare users' figures, given which way each is better. Any of them can be the headline."""
    return [
        PairMetric(name, name, None, better, is_headline=True, has_improvement=bool(better))
        for name, better in directions.items()
    ]


def _compare(name: str, reference: Sound, output: Sound, analysis: Analysis) -> Comparison:
    assert analysis.user_code
    rate = reference.sample_rate
    call = partial(_call, name, reference.samples(), output.samples(), rate, analysis.seed)
    figures = analysis.user_code.apply(name, call, reference.length / rate)
    sums = {
        key: one_value(None) if x is None else needed_value(x) for key, (x, _) in figures.items()
    }
    warnings = [f"{key} is NaN or infinite, and so is its mean." for key in sums if not sums[key]]
    return Comparison(sums, warnings, declared={key: x for key, (_, x) in figures.items()})


def _call(
    name: str,
    reference: Samples,
    output: Samples,
    rate: int,
    seed: int,
    function: Callable[..., Any],
) -> dict[str, tuple[float | None, str | None]]:
    """Return each figure, and which way it is better. This runs in the function's process."""
    with seeded(seed):
        try:
            answer = function(reference, output, rate)
        except (Exception, SystemExit) as error:
            raise ToolError(f"The measure {name} raised {describe_error(error)}") from error
    values = answer if isinstance(answer, Mapping) else {name.rpartition(":")[2]: answer}
    if len(values) > _MOST_FIGURES:
        raise ToolError(f"The measure {name} returned over {_MOST_FIGURES} figures.")
    stated = getattr(function, "better", None)
    figures = {}
    for key, given in values.items():
        value = given.item() if getattr(given, "shape", None) in ((), (1,)) else given
        if not isinstance(key, str) or not (value is None or isinstance(value, numbers.Real)):
            raise ToolError(
                f"The measure {name} returned {type(value).__name__} for {key!r}. Return a number, "
                "or a dictionary of numbers by name."
            )
        better = stated.get(key) if isinstance(stated, Mapping) else stated
        if better not in (None, "higher", "lower"):
            raise ToolError(f'The measure {name} has better = {better!r}: say "higher" or "lower".')
        figures[key] = None if value is None else float(value), better
    return figures
