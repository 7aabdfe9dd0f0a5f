"""The answer in a few sentences: which tool is better, its worst label, and where each breaks."""

from collections.abc import Iterator, Sequence

from earbench.commands.compare.leaders import leads
from earbench.core.details.comparison import Difference
from earbench.core.details.sweep import Sweep
from earbench.core.measurements import QUERY_SECONDS, Measurement
from earbench.core.subjects import Subject
from earbench.report import words
from earbench.report.tables import subject_groups
from earbench.runs import Run

_MOST_GROUPS = 4
_MOST_NAMED = 4


def overview(run: Run) -> list[str]:
    """Return a short paragraph for each of the first few suites."""
    by_suite: dict[str, list[Subject]] = {}
    for group in subject_groups(run).values():
        for subject in group:
            by_suite.setdefault(words.suite_name(subject.where), []).append(subject)
    paragraphs: list[str] = []
    for suite, subjects in by_suite.items():
        if len(paragraphs) == _MOST_GROUPS:
            break
        ranked = _best_first(subjects)
        sentences = [*_lead(ranked), *_worst_labels(ranked), *_breaks(subjects), *_zeros(subjects)]
        if sentences:
            paragraphs.append(words.joined(suite, " ".join(sentences)))
    return paragraphs


def scores_nothing(subject: Subject) -> bool:
    """Whether a subject's headline is a share, of which it has none."""
    headline = subject.headline
    if not headline or Sweep.first(subject.details):
        return False
    return headline.value == 0 and headline.better == "higher" and headline.unit is None


def _best_first(subjects: Sequence[Subject]) -> list[tuple[Subject, Measurement]]:
    """Rank the tools on clean audio by the first headline that says which way is better."""
    found = [
        (x, x.headline)
        for x in subjects
        if x.is_clean and x.where.keys().isdisjoint(("size", "step"))
        if x.headline and x.headline.better and x.headline.value is not None
    ]
    found = [pair for pair in found if pair[1].metric == found[0][1].metric]
    longest = max((x.where.get(QUERY_SECONDS, 0) for x, _ in found), default=0)
    found = [pair for pair in found if pair[0].where.get(QUERY_SECONDS, 0) == longest]
    return sorted(found, key=lambda x: (x[1].value or 0) * (-1 if x[1].better == "higher" else 1))


def _lead(ranked: Sequence[tuple[Subject, Measurement]]) -> Iterator[str]:
    if not ranked:
        return
    (first, best), *others = ranked
    name, title = words.subject_name(first.where), first.summary.title_of(best.metric)
    if not others:
        yield (
            f"{name} has {title} {words.figure(best)} {words.interval(best.interval)}".strip() + "."
        )
        return
    second, next_best = others[0]
    other = words.subject_name(second.where)
    if best.value == next_best.value:
        yield f"{name} and {other} are level, with {title} {words.figure(best)}."
        return
    rank = "better" if len(others) == 1 else f"the best of {len(ranked)}"
    yield (
        f"{name} is {rank}, with {title} {words.figure(best)} against "
        f"{words.figure(next_best)} for {other}."
    )
    [lead] = leads([(second, first)])
    size = words.number(abs((best.value or 0) - (next_best.value or 0)))
    yield _chance(size, lead)


def _chance(size: str, lead: Difference | None) -> str:
    if lead and lead.change == "better":
        return f"That lead of {size} is more than chance."
    if lead and lead.change == "unclear":
        return f"That lead of {size} could be chance."
    if lead and lead.change == "too few":
        return f"Too few recordings differ to tell whether that lead of {size} is chance."
    return f"Whether that lead of {size} is chance cannot be tested."


def _worst_labels(ranked: Sequence[tuple[Subject, Measurement]]) -> Iterator[str]:
    for subject, headline in ranked[:2]:
        own = [x for x in subject.measurements if "label" in x.where and x.value is not None]
        # A label that was never true has no recall, and would always be the worst.
        is_true = {x.where["label"] for x in own if x.metric == "recall"}
        own = [x for x in own if x.metric == headline.metric]
        own = [x for x in own if x.where["label"] in is_true] or own
        if len(own) > 1:
            worst = (min if headline.better == "higher" else max)(own, key=lambda x: x.value or 0)
            name, label = words.subject_name(subject.where), worst.where["label"]
            figure = f"{subject.summary.title_of(worst.metric)} {words.figure(worst)}"
            yield f"The worst label of {name} is {label}, with {figure}."


def _breaks(subjects: Sequence[Subject]) -> Iterator[str]:
    by_condition: dict[str, list[str]] = {}
    for subject in subjects:
        if not (sweep := Sweep.first(subject.details)):
            continue
        points = [
            f"breaks at {words.strength(float(f'{x.strength:.3g}'), sweep.parameter)}"
            if x.strength is not None
            else f"is {x.reason}"
            if "broken" in x.reason
            else f"has no breaking point ({x.reason})"
            for x in sweep.breaking_points
        ]
        condition = words.condition_name(subject.where, subject.parameter)
        outcomes = by_condition.setdefault(f"{condition} ({sweep.parameter})", [])
        outcomes.append(f"{words.tool_name(subject.where)} {' and '.join(points)}")
    for condition, outcomes in list(by_condition.items())[:_MOST_NAMED]:
        yield f"Under {condition}, {_few(outcomes)}."


def _zeros(subjects: Sequence[Subject]) -> Iterator[str]:
    by_tool: dict[str, dict[str, list[str]]] = {}
    for x in subjects:
        if not x.is_clean and scores_nothing(x):
            conditions = by_tool.setdefault(words.tool_name(x.where), {})
            strengths = conditions.setdefault(str(x.where["condition"]), [])
            if steps := words.sweep_steps(x.where, x.parameter):
                strengths.append(" for ".join(steps))
    for tool, conditions in list(by_tool.items())[:_MOST_NAMED]:
        names = [f"{x} at {', '.join(own)}" if own else x for x, own in conditions.items()]
        yield f"{tool} gets nothing right under {_few(names)}."


def _few(parts: Sequence[str]) -> str:
    more = len(parts) - _MOST_NAMED
    return "; ".join(parts[:_MOST_NAMED]) + (f"; and {more:,} more" if more > 0 else "")
