"""A list of entries in the page, with the filters that it offers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from earbench.core.subjects import Subject
from earbench.report import words
from earbench.report.html.findings import Finding
from earbench.report.html.media import BUDGET_BYTES, MOST_EXCERPTS
from earbench.runs import CLEAN

PAGE_SIZE = 24
_LONGEST_VALUE = 600
_ALWAYS_OFFERED = ("tool", "label", "condition", "verdict")
_TITLES = {"kind": "Mistake", "cell": "Confusion"}


@dataclass(frozen=True)
class Listing:
    """The entries that fit, as HTML, and how many there are in all."""

    name: str
    findings: Sequence[Finding]
    entries: Sequence[Markup]
    total: int

    @classmethod
    def within(
        cls,
        budget_bytes: int,
        name: str,
        findings: Sequence[Finding],
        total: int,
        render: Callable[..., Markup],
    ) -> "Listing":
        """Render entries until the budget is spent."""
        entries: list[Markup] = []
        for at, finding in enumerate(findings):
            entry = render(finding, f"{name}-{at + 1}", values_of(finding), at >= PAGE_SIZE)
            if (budget_bytes := budget_bytes - len(entry.encode())) < 0:
                break
            entries.append(entry)
        return cls(name, findings[: len(entries)], entries, total)

    @property
    def size(self) -> int:
        """The bytes of its entries."""
        return sum(len(entry.encode()) for entry in self.entries)

    @property
    def has_mistakes(self) -> bool:
        """Whether any entry is more than a case that passed."""
        return any(finding.kind != "no mistake" for finding in self.findings)

    @property
    def has_words(self) -> bool:
        """Whether any entry shows a transcript."""
        return any(x.record and x.record.alignment for x in self.findings)

    def filters(self, subjects: Sequence[Subject]) -> Iterator[tuple[str, str, dict[str, str]]]:
        """Yield each filter's name, its title, and the words for each of its values."""
        values = [values_of(finding) for finding in self.findings]
        for name in values[0]:
            own = dict.fromkeys(filter(None, (each[name] for each in values)))
            options = {x: x for x in (own if name in ("kind", "verdict") else sorted(own))}
            if name == "condition":
                options = _conditions(list(own), subjects)
            elif name == "cell":
                options = dict(sorted(x.cell for x in self.findings if x.cell[0]))
            if options or (name in _ALWAYS_OFFERED and self.name == "cases"):
                is_change = name == "kind" and self.name == "changes"
                yield name, "Change" if is_change else _TITLES.get(name, name.capitalize()), options

    def omissions(self, excerpts: Mapping[Any, object]) -> Iterator[str]:
        """Say what was left out."""
        if without := sum(bool(x.scene) and x not in excerpts for x in self.findings):
            noun = "lesser mistake" if self.name == "cases" else "change"
            yield (
                f"Spectrogram and sound are left out of {words.plural(without, noun)}: the budget "
                f"for media is {MOST_EXCERPTS} separate excerpts and {BUDGET_BYTES // 10**6} MB. "
                "To see others, run a part of the suite with -k."
            )
        if more := self.total - len(self.entries):
            command = "runs export" if self.name == "cases" else "compare --format json"
            yield (
                f"The last {more:,} of {self.total:,} entries are left out, to keep this file "
                f"small. `earbench {command}` has them all."
            )


def values_of(finding: Finding) -> dict[str, str]:
    """Return an entry's value of each filter."""
    case = finding.case
    values = {
        "kind": finding.kind,
        "suite": case.suite,
        "tool": case.tool,
        "file": case.file,
        "label": finding.label or "",
        "condition": case.condition,
        "verdict": finding.record.status if finding.record else "",
        "cell": finding.cell[0],
    }
    return {name: words.shortened(value, _LONGEST_VALUE) for name, value in values.items()}


def _conditions(texts: list[str], subjects: Sequence[Subject]) -> dict[str, str]:
    """Order conditions as the tables do, and give each strength its unit."""
    named = {CLEAN: CLEAN}
    for subject in subjects:
        name, strength = str(subject.where.get("condition", CLEAN)), subject.where.get("strength")
        for text in texts:
            if strength is None and text == name:
                named[text] = text
            elif strength is not None and _without(text, subject.parameter, strength) == name:
                named[text] = f"{name}, {words.strength(strength, subject.parameter)}"
    return {text: named.get(text, text) for text in [*named, *texts] if text in texts}


def _without(text: str, parameter: str, strength: object) -> str | None:
    """Take one setting out of a condition's text, or return None if it does not have it."""
    effects = [effect.partition(":") for effect in text.split("+")]
    setting = f"{parameter.rpartition('.')[2]}={strength}"
    for at, (name, _, settings) in enumerate(effects):
        if setting in (own := settings.split(",")):
            rest = ",".join(x for x in own if x != setting)
            effects[at] = name, ":" if rest else "", rest
            return "+".join("".join(effect) for effect in effects)
    return None
