"""A run as JUnit XML: a `testcase` for each case, and one for each unmet requirement.

The document is written one `testcase` at a time, as a run may have a million.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from earbench.report import words
from earbench.runs import CaseRecord, Cases, Requirement, Run

_NAMED_ALREADY = ("suite", "tool", "condition", "strength", "target", "size", "step")


def junit_pieces(run: Run) -> Iterator[str]:
    """Yield the text of the XML document."""
    unmet: dict[str, list[Requirement]] = {name: [] for (name,) in run.cases.grouped("suite")}
    for requirement in run.requirements:
        if not requirement.passed:
            unmet.setdefault(str(requirement.where.get("suite", run.kind)), []).append(requirement)
    yield "<?xml version='1.0' encoding='utf-8'?>\n"
    yield _opening("testsuites", run.cases, sum(map(len, unmet.values())), name="earbench")
    for suite, requirements in unmet.items():
        cases, name = run.cases.where(suite=suite), words.printable(suite)
        yield "  " + _opening(
            "testsuite", cases, len(requirements), name=name, timestamp=run.started[:19]
        )
        taken: Counter[str] = Counter()
        for element in chain(_case_elements(cases), map(_requirement_element, requirements)):
            own = element.attrib
            element.attrib = {"classname": name, **own, "name": _unique(own["name"], taken)}
            indent(element, level=2)
            yield f"    {tostring(element, encoding='unicode')}\n"
        yield "  </testsuite>\n"
    yield "</testsuites>\n"


def _opening(tag: str, cases: Cases, unmet: int, **attributes: str) -> str:
    statuses = cases.statuses()
    seconds = sum(round(wall_s or 0, 3) for (wall_s,) in cases.values("timing.wall_s"))
    totals = {
        "tests": str(len(cases) + unmet),
        "failures": str(statuses["failed"] + unmet),
        "errors": str(statuses["error"]),
        "time": f"{seconds:.3f}",
    }
    return tostring(Element(tag, attributes | totals), "unicode").removesuffix(" />") + ">\n"


def _unique(name: str, taken: Counter[str]) -> str:
    """Number whatever is still alike, such as a requirement that is written twice."""
    unique, uses = name, taken[name]
    while taken[unique]:
        uses += 1
        unique = f"{name} #{uses}"
    taken[name] = max(uses, 1)
    taken[unique] = taken[unique] or 1
    return unique


def _case_elements(cases: Cases) -> Iterator[Element]:
    """Name cases by what they are and not by their order, since CI services track tests by name."""
    uses = Counter(map(_case_name, cases))
    for case in cases:
        name = _case_name(case)
        name += f" {case.id[:8]}" if uses[name] > 1 else ""
        seconds = case.timing.wall_s if case.timing else 0
        element = Element("testcase", name=name, time=f"{seconds:.3f}")
        _describe(element, case)
        yield element


def _requirement_element(unmet: Requirement) -> Element:
    name = f"require {unmet.metric} {unmet.expected} [{words.subject_name(unmet.where)}]"
    name += "".join(f" {key}={x}" for key, x in unmet.where.items() if key not in _NAMED_ALREADY)
    element = Element("testcase", name=words.printable(name), time="0.000")
    SubElement(element, "failure", message=words.printable(words.requirement_text(unmet)))
    return element


def _case_name(case: CaseRecord) -> str:
    parts = [words.case_title(case)]
    if case.excerpt:
        parts.append(f"{case.excerpt[0]:.3f}-{case.excerpt[1]:.3f} s")
    if case.step:
        parts.append(case.step)
    if case.repeat:
        parts.append(f"repeat {case.repeat}")
    return words.printable(" ".join(parts))


def _describe(element: Element, case: CaseRecord) -> None:
    if case.status == "passed":
        return
    reasons = [words.printable(line) for line in words.case_reasons(case)]
    if case.status == "scored":
        SubElement(element, "system-out").text = "\n".join(reasons)
        return
    message = reasons[0] if case.error else f"{reasons[0]}: {reasons[1].strip()}"
    SubElement(element, "error" if case.error else "failure", message=message).text = "\n".join(
        reasons
    )
