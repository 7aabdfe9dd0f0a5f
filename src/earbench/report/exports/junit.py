"""A run as JUnit XML: a `testcase` for each case, and one for each unmet requirement."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from earbench.report import words
from earbench.runs import CaseRecord, Run

_NAMED_ALREADY = ("suite", "tool", "condition", "strength", "target", "size", "step")


def render_junit(run: Run) -> bytes:
    """Return the XML document."""
    root = Element("testsuites", name="earbench")
    suites: dict[str, Element] = {}
    taken: Counter[tuple[str, str]] = Counter()

    def add(suite: str, name: str, seconds: float) -> Element:
        suite, name = words.printable(suite), words.printable(name)
        # Whatever is still alike, such as a requirement that is written twice, is numbered.
        unique, uses = name, taken[suite, name]
        while taken[suite, unique]:
            uses += 1
            unique = f"{name} #{uses}"
        taken[suite, name] = max(uses, 1)
        taken[suite, unique] = taken[suite, unique] or 1
        if suite not in suites:
            suites[suite] = SubElement(root, "testsuite", name=suite, timestamp=run.started[:19])
        return SubElement(
            suites[suite], "testcase", classname=suite, name=unique, time=f"{seconds:.3f}"
        )

    for case, name in zip(run.cases, _case_names(run.cases), strict=True):
        _describe(add(case.suite, name, case.timing.wall_s if case.timing else 0), case)
    for unmet in (requirement for requirement in run.requirements if not requirement.passed):
        name = f"require {unmet.metric} {unmet.expected} [{words.subject_name(unmet.where)}]"
        for key, value in unmet.where.items():
            if key not in _NAMED_ALREADY:
                name += f" {key}={value}"
        element = add(str(unmet.where.get("suite", run.kind)), name, 0)
        SubElement(element, "failure", message=words.printable(words.requirement_text(unmet)))
    for element in (root, *suites.values()):
        for total, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(total, str(sum(1 for _ in element.iter(tag))))
        seconds = sum(float(case.attrib["time"]) for case in element.iter("testcase"))
        element.set("time", f"{seconds:.3f}")
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _case_names(cases: list[CaseRecord]) -> list[str]:
    """Name cases by what they are and not by their order, since CI services track tests by name."""
    names = [words.printable(_case_name(case)) for case in cases]
    uses = Counter(zip((case.suite for case in cases), names, strict=True))
    return [
        name if uses[case.suite, name] == 1 else f"{name} {case.id[:8]}"
        for case, name in zip(cases, names, strict=True)
    ]


def _case_name(case: CaseRecord) -> str:
    parts = [words.case_title(case)]
    if case.excerpt:
        parts.append(f"{case.excerpt[0]:.3f}-{case.excerpt[1]:.3f} s")
    if case.step:
        parts.append(case.step)
    if case.repeat:
        parts.append(f"repeat {case.repeat}")
    return " ".join(parts)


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
