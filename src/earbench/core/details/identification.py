"""The details of runs that measure identifiers."""

from dataclasses import dataclass

from earbench.core.details import TypedDetail


@dataclass(frozen=True)
class Split(TypedDetail):
    """Which tracks were stored and queried, by name, and the groups that share material."""

    kind = "split"

    positives: list[str]
    negatives: list[str]
    distractors: list[str]
    related: list[list[str]]
