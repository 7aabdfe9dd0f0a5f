"""The figures of Pexeso's audio fingerprinting benchmark toolkit, in total and for each tag.

Recall and precision are plain means over the pairs of a query and a reference, and not ratios of
the summed counts. The F-score is made from those means, and favours precision: 10PR / (9R + P).
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from earbench.core.details.summary import Column, declare
from earbench.core.events import Floats
from earbench.core.formulas import Figures, ratio
from earbench.core.intervals import pooled_estimate
from earbench.core.measurements import Detail, Measurement, Where
from earbench.core.metrics import Metric, Ratio
from earbench.core.ratios import Ratios, measure_ratios
from earbench.core.stats import Tally
from earbench.scoring.fingerprinting.pairs import Counts, Pair, sum_by_query
from earbench.scoring.fingerprinting.pexeso_pairs import count_pair

# The name of the formula in a tally.
PEXESO = "pexeso"
# What the recall of one pair of a query and a reference is, at each level.
_LEVELS = {
    "length": "the reference's right seconds over its right and missed ones, with the query's "
    "seconds scaled by `tempo`",
    "box": "the covered share of the query's annotated seconds times that of the reference's, "
    "where a match must overlap in both",
    "track": "1 if both files name the pair",
}


def _figures(level: str) -> tuple[Metric, Ratio, Ratio]:
    """Declare a level's F-score, recall and precision."""

    def mean(name: str, description: str) -> Ratio:
        return Ratio(
            f"{level}_{name}",
            f"{level} {name}",
            better="higher",
            numerator=f"{level}_{name}",
            denominator="pairs",
            counts_events=level == "track",
            # Missing a tenth of the queries costs the F-score only 1%, which a gate would allow.
            role="guard" if name == "recall" else None,
            description=f"The mean over pairs of a query and a reference. {description}",
        )

    formula = "10PR / (9R + P), from this level's precision P and recall R."
    return (
        Metric(f"{level}_f_score", f"{level} F", better="higher", description=formula),
        mean("recall", f"A pair's recall is {_LEVELS[level]}. A false pair has 0."),
        mean("precision", "It is recall's counterpart for the matches. A missed pair has 1."),
    )


_FIGURES = {level: _figures(level) for level in _LEVELS}
_TOTALS = {
    "length": [
        Ratio(
            "length_tp",
            "right seconds",
            "s",
            "higher",
            numerator="length_tp",
            description="Seconds of the references that were matched at the right place.",
        ),
        Ratio(
            "length_up",
            "seconds at another place",
            "s",
            numerator="length_up",
            description="Seconds with the right reference at the right moment of the query, but at "
            "another place in the reference. They are neither right nor false.",
        ),
        Ratio(
            "length_fp",
            "false seconds",
            "s",
            "lower",
            numerator="length_fp",
            description="Seconds of the references that were matched wrongly.",
        ),
        Ratio(
            "length_fn",
            "missed seconds",
            "s",
            "lower",
            numerator="length_fn",
            description="Annotated seconds of the references that were not matched.",
        ),
    ],
    "box": [],
    "track": [
        Ratio(
            "track_tp",
            "right pairs",
            "pairs",
            "higher",
            numerator="track_tp",
            description="Pairs of a query and a reference that both files name.",
        ),
        Ratio(
            "track_fp",
            "false pairs",
            "pairs",
            "lower",
            numerator="track_fp",
            description="Pairs that only the matches name.",
        ),
        Ratio(
            "track_fn",
            "missed pairs",
            "pairs",
            "lower",
            numerator="track_fn",
            description="Pairs that only the truth names.",
        ),
    ],
}
_ANNOTATIONS = Ratio(
    "annotations",
    "annotations",
    "rows",
    numerator="annotations",
    description="The rows of the truth.",
)
_NOTE = (
    "As in Pexeso's toolkit, recall and precision are means over pairs of a query and a reference, "
    "a pair without a match has a precision of 1, and F weighs precision nine times as much."
)


class PexesoFigures(Ratios):
    """The formula "pexeso": a tally's ratios, and the F-score of each level that it has."""

    def __call__(self, totals: Floats) -> Figures:
        """Return the figures for each row of sums."""
        found = super().__call__(totals)
        means = {metric: values for metric, _, values in found.overall}
        for level in _LEVELS:
            if f"{level}_recall" in means:
                score = f_score(means[f"{level}_recall"], means[f"{level}_precision"])
                found.overall.append((f"{level}_f_score", {}, score))
        return found


def f_score(recall: Floats, precision: Floats) -> Floats:
    """Return the F-score with a beta of a third. It is 0 if both parts are."""
    weighted = 9 * recall + precision
    return np.where(weighted == 0, 0, ratio(10 * recall * precision, weighted))


def measure_pexeso(
    pairs: Iterable[Pair], annotated: Sequence[str], where: Where, *, is_timed: bool
) -> Iterator[Measurement | Detail]:
    """Pool all pairs, then those of each tag. `annotated` names the queries of the truth."""
    counted = []
    by_tag: dict[str, list[tuple[str, Counts]]] = {}
    for pair in pairs:
        counted.append((pair.query, count_pair(pair, is_timed=is_timed)))
        # The whole pair counts once for each of its annotations that has the tag.
        for tag in (tag for row in pair.truth for tag in row.tags):
            by_tag.setdefault(tag, []).append(counted[-1])
    measure = partial(_measure, levels=list(_LEVELS) if is_timed else ("track",))
    yield from measure(sum_by_query(counted, annotated), where)
    for tag, own in sorted(by_tag.items()):
        queries = list(dict.fromkeys(query for query, _ in own))
        yield from measure(sum_by_query(own, queries), {**where, "tag": tag})


def _measure(
    totals: list[tuple[str, Counts]], where: Where, levels: Sequence[str]
) -> Iterator[Measurement | Detail]:
    scores = [_FIGURES[level][0] for level in levels]
    for level, metric in zip(levels, scores, strict=True):
        names = f"{level}_recall", f"{level}_precision", "pairs"
        sums = np.array([[own.get(name, 0) for name in names] for _, own in totals], float)
        value, interval = pooled_estimate(sums, _f_score_of_sums, sums[:, 2], "score")
        yield metric.measured(value, where, interval)
    ratios = [x for level in levels for x in (*_FIGURES[level][1:], *_TOTALS[level])] + [
        _ANNOTATIONS
    ]
    for item in measure_ratios(ratios, totals, where, truth=_ANNOTATIONS.name):
        if isinstance(item, Detail):
            [(_, tally)] = Tally.among([item])
            yield replace(tally, formula=PEXESO).at(where)
        else:
            yield item
    headline = scores[0].name
    columns = [Column.of(x, headline) for x in (*_FIGURES[levels[0]], *scores[1:])]
    yield declare(
        [*scores, *ratios],
        where,
        headline=headline,
        columns=columns,
        notes=[_NOTE],
        sampled="queries",
        in_full=True,
    )


def _f_score_of_sums(sums: Floats) -> Floats:
    return f_score(ratio(sums[:, 0], sums[:, 2]), ratio(sums[:, 1], sums[:, 2]))
