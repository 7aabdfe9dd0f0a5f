"""How a run's figures and verdicts are put into words, the same in every view."""

import re
from collections.abc import Iterable

from earbench.core.details.comparison import EventChange
from earbench.core.details.sweep import Sweep
from earbench.core.measurements import QUERY_SECONDS, Measurement, Where, slice_of
from earbench.runs import CLEAN, CaseRecord, Cases, Requirement, Run
from earbench.scoring.labels import label_key

UNDEFINED = "n/a"

_UNITS = {"s": " s", "x": "×", "MB": " MB"}
_STRENGTH_UNITS = {
    **{unit.lower(): f" {unit}" for unit in ("dB", "Hz", "s", "ms", "kbps", "cents", "semitones")},
    "seconds": " s",
    "percent": "%",
    "factor": "×",
}
# All but tab and newline; and the marks that reorder text, or that XML and UTF-8 cannot hold.
_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Spell out control characters, so that a label or a tool's output stays text."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def shortened(text: str, length: int) -> str:
    """Cut a text that is too long, and show that it was cut."""
    return text if len(text) <= length else text[: length - 1] + "…"


def plural(count: int, noun: str) -> str:
    """Write a count with its noun."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def word_errors(errors: int, words: int) -> str:
    """Say how many errors a transcript has."""
    return f"{plural(errors, 'error')} in {plural(words, 'word')}"


def left_out(count: int, noun: str) -> list[str]:
    """Return a note on the rows that a table lacks, if it lacks any."""
    return [f"{plural(count, noun)} left out; --format json has all."] if count else []


def qualified(title: str, where: Where) -> str:
    """Add to a metric's title the statistic or average that a measurement gives of it."""
    qualifiers = [where.get("statistic"), where.get("average") == "macro" and "macro"]
    return " ".join([title, *(f"({word})" for word in qualifiers if word)])


def number(value: float | None, metric: str = "", *, signed: bool = False) -> str:
    """Write a figure with as many digits as it deserves."""
    if value is None:
        return UNDEFINED
    sign = "+" if signed and value else ""
    # A threshold is copied into suites, where a rounded one would give other counts.
    if metric.endswith("threshold"):
        return f"{value:{sign}.12g}" if signed else repr(float(value)).removesuffix(".0")
    if isinstance(value, int) or abs(value) >= 1000:
        return f"{value:{sign},.0f}"
    places = 5 if metric == "psds" else 3 if abs(value) < 10 else 1
    return f"{value:{sign}.2g}" if 0 < abs(value) < 0.001 else f"{value:{sign}.{places}f}"


def figure(measurement: Measurement | None) -> str:
    """Write a measurement's value with its unit."""
    if measurement is None or measurement.value is None:
        return UNDEFINED
    return number(measurement.value, measurement.metric) + _UNITS.get(measurement.unit or "", "")


def interval(ends: tuple[float, float] | None, *, signed: bool = False) -> str:
    """Write an interval. One without width is left out: recordings that all agree are no proof."""
    ends = ends if ends and ends[0] != ends[1] else None
    return f"[{number(ends[0], signed=signed)}, {number(ends[1], signed=signed)}]" if ends else ""


def strength(value: object, parameter: str) -> str:
    """Write the strength of a condition with the unit that its parameter's name ends in."""
    text = f"{value:g}" if isinstance(value, float) else str(value)
    return text + _STRENGTH_UNITS.get(re.split("[_.]", parameter)[-1], "")


def place(where: Where, key: str, parameter: str = "") -> str:
    """Write one value of a `where`. `parameter` is what its strength is a value of, if known."""
    if key == QUERY_SECONDS and key in where:
        return strength(where[key], key)
    if key == "strength" and key in where and parameter:
        return strength(where[key], parameter)
    return str(where.get(key, ""))


def sweep_steps(where: Where, parameter: str) -> list[str]:
    """Write the strength and the length of queries, as far as a `where` has them."""
    return [place(where, key, parameter) for key in ("strength", QUERY_SECONDS) if key in where]


def condition_name(where: Where, parameter: str) -> str:
    """Name a condition, with the step of any sweep that it is at."""
    return ", ".join([str(where["condition"]), *sweep_steps(where, parameter)])


def subject_name(where: Where) -> str:
    """Name a tool, with the condition and target if they are not the usual ones."""
    usual = (None, CLEAN, "local")
    keys = ("condition", "strength", QUERY_SECONDS, "target", "size", "step")
    parts = [where.get("tool"), *(place(where, key) for key in keys if where.get(key) not in usual)]
    parts += [f"{key} {value}" for key, value in slice_of(where).items()]
    return ", ".join(str(part) for part in parts if part is not None)


def subject_title(where: Where) -> str:
    """Name a subject with its suite, for a table or chart of its own."""
    return joined(suite_name(where), subject_name(where))


def suite_name(where: Where) -> str:
    """Name a suite, with the way of scoring if it has two."""
    name = str(where.get("suite", ""))
    mode = "written expectations" if where.get("mode") == "expectations" else where.get("mode")
    return f"{name} ({mode})".strip() if mode else name


def tool_name(where: Where) -> str:
    """Name a tool with its target alone, for a chart that is about one condition or step."""
    return subject_name({key: where[key] for key in ("tool", "target") if key in where})


def joined(*names: str) -> str:
    """Make one title of the names that are not empty."""
    return ": ".join(filter(None, names))


def breaking_rule(sweeps: Iterable[Sweep]) -> str:
    """Say what the score does at a breaking point."""
    return ", or ".join(dict.fromkeys(map(_breaking_rule, sweeps)))


def _breaking_rule(sweep: Sweep) -> str:
    if sweep.rises:
        return "rises halfway from the clean one to the worst"
    if sweep.chance:
        return "falls halfway from the clean one to chance"
    return "falls to half of the clean one"


def cell_key(true: str | None, found: str | None) -> str:
    """Name a cell of the confusion matrix, however its labels are spelt. None is a margin."""
    return " → ".join("" if label is None else label_key(label) for label in (true, found)).strip()


def case_title(case: CaseRecord | EventChange) -> str:
    """Name a case, without its suite."""
    target = case.target if isinstance(case, CaseRecord) else "local"
    tool = subject_name({"tool": case.tool, "condition": case.condition, "target": target})
    return f"{case.test}: {case.file} [{tool}]"


def case_counts(cases: Cases) -> str:
    """Count cases by verdict."""
    counts = cases.statuses()
    parts = [f"{counts[kind]:,} {kind}" for kind in ("passed", "scored", "failed") if counts[kind]]
    return ", ".join([*parts, *([plural(counts["error"], "error")] if counts["error"] else [])])


def requirement_text(requirement: Requirement) -> str:
    """Say what was required, and what was measured."""
    place = ", ".join(str(value) for value in requirement.where.values())
    place = place and f" ({place})"
    value = number(requirement.value, requirement.metric)
    if requirement.passed:
        return f"{requirement.metric} {value} is {requirement.expected}{place}"
    if requirement.value is None:
        wanted = f"{requirement.metric} must be {requirement.expected}"
        return f"{wanted}, but {requirement.reason}{place}"
    return f"{requirement.metric} {value} {requirement.reason}{place}"


def verdict(run: Run) -> str:
    """Sum up a run in one line."""
    unmet = sum(not requirement.passed for requirement in run.requirements)
    parts = [case_counts(run.cases)] if run.cases else []
    if unmet:
        parts.append(f"{plural(unmet, 'requirement')} not met")
    elif run.requirements:
        parts.append(f"{plural(len(run.requirements), 'requirement')} met")
    word = "Measured" if is_only_measured(run) else run.status.capitalize()
    return f"{word}: {'; '.join(parts)}." if parts else f"{word}."


def is_only_measured(run: Run) -> bool:
    """Whether a run has passed nothing: it has no requirement, and its cases are not all right."""
    is_ungated = run.status == "passed" and not run.requirements
    return is_ungated and (not run.cases or bool(run.cases.statuses()["scored"]))


def case_reasons(case: CaseRecord, most: int | None = None) -> list[str]:
    """Say in lines why a case did not pass."""
    if case.error:
        lines = [case.error.message, *([f"command: {case.command}"] if case.command else [])]
        said = case.error.stderr.splitlines()
        return lines + (["the end of its stderr:", *(f"  {x}" for x in said)] if said else [])
    failed = [check for check in case.checks if not check.passed]
    lines = []
    for check in failed[:most]:
        lines.append(f"expected {check.name}" + (f"  ({check.source})" if check.source else ""))
        lines.append(f"  {check.reason}")
    if most is not None and len(failed) > most:
        lines.append(f"... and {plural(len(failed) - most, 'more failed expectation')}")
    return lines


def run_warnings(run: Run) -> list[str]:
    """Return the run's warnings, and each of its cases' once, with the files that it is about."""
    files: dict[tuple[str, str], dict[str, None]] = {}
    for warnings, tool, file, path in run.cases.values("warnings", "tool", "file", "audio.path"):
        for warning in warnings:
            # One about the audio itself is the same for every tool.
            about = "" if warning.startswith(path) else tool
            files.setdefault((about, warning), {})[file] = None
    lines = list(run.warnings)
    for (tool, warning), names in files.items():
        more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
        lines.append(f"{tool}, {', '.join([*names][:3])}{more}: {warning}" if tool else warning)
    return lines
