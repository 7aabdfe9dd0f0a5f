"""The task of an identifier. Its matches are events, each labelled with a reference's name."""

from dataclasses import dataclass
from typing import Any

from earbench.core.events import NO_EVENTS, Events
from earbench.entries.loading import Loading
from earbench.entries.sections import ToolSection
from earbench.entries.tools import ToolEntry, existing_paths
from earbench.runs import Check
from earbench.tasks.detection.task import Detection
from earbench.tasks.detection.truth import Expected
from earbench.tasks.detection.verdict import EventVerdict
from earbench.tasks.identification.tools import build_identifier, is_identifier
from earbench.tasks.task import Heard, Verdict
from earbench.tools.identifiers.references import References
from earbench.tools.tool import Tool


@dataclass(frozen=True)
class Answer:
    """What the first match of a query must be: any of `labels` or, without any, nothing."""

    labels: tuple[str, ...] = ()

    def check(self, found: Events) -> Check:
        """Judge an identifier's matches."""
        name = f"{self.labels[0]} as the first match" if self.labels else "no match"
        label = self.labels[0] if self.labels else None
        if not len(found):
            return Check(name, "event", not label, "found nothing" if label else "", label=label)
        is_right = found.label[0] in self.labels
        reason = "" if is_right else f"answered {found.label[0]}"
        return Check(name, "event", is_right, reason, label=label, results=[0])


class Identification(Detection):
    """In a suite, matches are judged as any events are.

    `robustness` and `scale` give each query an `Answer` as its truth instead. The steps that store
    and delete references have None, and only have to succeed.
    """

    name = "matches"

    @classmethod
    def recognises(cls, tool: ToolSection) -> bool:
        """Whether a tool stores references."""
        return is_identifier(tool)

    def build_tool(self, entry: ToolEntry, loading: Loading) -> Tool:
        """Make an identifier, which stores its `references` when it is set up."""
        section = entry.section
        if not is_identifier(section):
            raise section.place.error("returns", "this needs `store` and `query` commands.")
        section.refuse(["patterns"], "an identifier's matches cannot be searched for patterns.")
        section.refuse(["threshold"], "this is for detectors, whose events have scores.")
        if not section.references:
            raise section.place.error(entry.kind, "in a suite, an identifier needs `references`.")
        with section.place.blaming("references"):
            paths = existing_paths(section.references, entry.folder, audio=True)
        return build_identifier(entry).with_references(References(paths, entry.folder))

    def judge(
        self, result: Events | None, truth: Expected | Answer | None, heard: Heard
    ) -> Verdict:
        """Judge the first match against an answer, or all matches against a suite's truth."""
        if isinstance(truth, Expected):
            return super().judge(result, truth, heard)
        checks = [truth.check(result)] if truth and result is not None else []
        return EventVerdict(checks, found=NO_EVENTS if result is None else result)

    def record_fields(
        self, result: Events | None, truth: Expected | Answer | None
    ) -> dict[str, Any]:
        """An answer is recorded in its check."""
        return super().record_fields(result, truth) if isinstance(truth, Expected) else {}
