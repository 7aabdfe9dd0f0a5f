"""A run as JUnit XML: a `testcase` for each case, and one for each unmet requirement."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from earbench.report import words
from earbench.runs import CaseRecord, Run


def render_junit(run: Run) -> bytes:
    """Return the XML document."""
    root = Element("testsuites", name="earbench")
    suites: dict[str, Element] = {}

    def add(suite: str, name: str, seconds: float) -> Element:
        suite, name = words.printable(suite), words.printable(name)
        if suite not in suites:
            suites[suite] = SubElement(root, "testsuite", name=suite, timestamp=run.started[:19])
        return SubElement(
            suites[suite], "testcase", classname=suite, name=name, time=f"{seconds:.3f}"
        )

    for case in run.cases:
        _describe(
            add(case.suite, words.case_title(case), case.timing.wall_s if case.timing else 0), case
        )
    for unmet in (requirement for requirement in run.requirements if not requirement.passed):
        name = f"require {unmet.metric} {unmet.expected} [{words.contestant(unmet.where)}]"
        element = add(str(unmet.where.get("suite", run.kind)), name, 0)
        SubElement(element, "failure", message=words.printable(words.requirement_text(unmet)))
    for element in (root, *suites.values()):
        for total, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(total, str(sum(1 for _ in element.iter(tag))))
        seconds = sum(float(case.attrib["time"]) for case in element.iter("testcase"))
        element.set("time", f"{seconds:.3f}")
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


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
