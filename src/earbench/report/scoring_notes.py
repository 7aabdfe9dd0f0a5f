"""The notes under a table of scored events: how they were judged, and what to make of it."""

from collections.abc import Iterator, Sequence

from earbench.core.details.scoring import ScoringRules
from earbench.core.subjects import Subject
from earbench.report import words

_EXHAUSTIVE = {
    True: "The truth is exhaustive, so every other detection is a false alarm.",
    False: "The truth is not exhaustive: a false alarm may be a real call that nobody labelled, "
    "so precision may be too low.",
    None: "It is not stated whether the truth is exhaustive. If it is not, precision is too low.",
}
_WRITTEN_NOT_EXHAUSTIVE = (
    "The expectations are not exhaustive: only results that miss or break one count as false "
    "alarms, so precision may be too high."
)
_CHANCE_IS_PERFECT = (
    "Here even that scores 1, since every moment is within reach of a true event. To tell a tool "
    "from it, use a shorter --reach (`reach:`), or segment mode."
)
# A smaller gain in F1 would not show in the table's three decimals.
_LEAST_GAIN = 0.001


def notes_on_rules(subjects: Sequence[Subject]) -> Iterator[str]:
    """Say how detections were judged, and for which tools if some have a threshold of their own."""
    scored = [(x, rules) for x in subjects if (rules := ScoringRules.first(x.details))]
    tools: dict[str, dict[str, None]] = {}
    for subject, rules in scored:
        tools.setdefault(rules.description, {})[words.tool_name(subject.where)] = None
    for description, names in tools.items():
        yield f"{', '.join(names)}: {description}" if len(tools) > 1 else description
    for subject, rules in scored:
        if subject.overall("precision"):
            is_loose = rules.mode == "expectations" and not rules.exhaustive
            yield _WRITTEN_NOT_EXHAUSTIVE if is_loose else _EXHAUSTIVE[rules.exhaustive]
        if rules.mode == "segment":
            yield "The counts are of segments, not of events."
        if subject.value("errors"):
            yield "What a case with an error should have found counts as missed."


def notes_on_results(subjects: Sequence[Subject]) -> Iterator[str]:
    """Say which tools are no better than chance, and which would gain by another threshold."""
    scored = [(x, rules) for x in subjects if (rules := ScoringRules.first(x.details))]
    if any(x.overall(f"chance_{x.summary.headline}") for x, _ in scored):
        yield "Chance is what a tool scores that is always on."
    clean = [(x, rules) for x, rules in scored if x.is_clean]
    for subject, rules in clean:
        headline = subject.summary.headline or ""
        score, chance = subject.value(headline), subject.value(f"chance_{headline}")
        if score and chance == 1 and rules.mode == "overlap":
            yield _CHANCE_IS_PERFECT
        elif score and chance and score <= chance:
            yield f"{words.subject_name(subject.where)} is no better than chance."
    for subject, _ in clean:
        if (subject.value("best_f1") or 0) >= (subject.value("f1") or 0) + _LEAST_GAIN:
            threshold = words.figure(subject.overall("best_threshold"))
            best = words.figure(subject.overall("best_f1"))
            yield (
                f"{words.subject_name(subject.where)}: a threshold of {threshold} would give "
                f"F1 {best} on these recordings."
            )
