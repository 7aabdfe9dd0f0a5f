"""The HTML report: one file that opens offline and makes no request."""

import json
import shlex
from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import count, groupby
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from earbench.core.details.comparison import Comparison
from earbench.report import words
from earbench.report.blocks import Block, Chart, Section, Slider, Sound, Words
from earbench.report.comparison import answer
from earbench.report.figures import inline_svg
from earbench.report.history import headlines, input_name, local_time
from earbench.report.html.findings import Finding, findings_of
from earbench.report.html.media import BUDGET_BYTES, MOST_EXCERPTS, make_excerpts
from earbench.report.html.spectrogram import Picture
from earbench.report.sections import sections_of
from earbench.runs import Run

_MOST_ENTRIES = 12_000
_TEXT_BUDGET_BYTES = 7_000_000
_LONGEST_TEXT = 600
_LONGEST_SETTINGS = 200_000
_MOST_WARNINGS = 50
_FIRST_PAGE = 24


def render_page(run: Run) -> str:
    """Return the report of a run."""
    sections = sections_of(run)
    findings, total = findings_of(run, _MOST_ENTRIES)
    blocks = (
        x.sound if isinstance(x, Words) else x for section in sections for x in section.blocks
    )
    sounds = [block for block in blocks if isinstance(block, Sound)]
    excerpts = make_excerpts([*sounds, *findings])
    environment = _environment()
    parts: Any = environment.get_template("parts.html").module
    entries: list[Markup] = []
    left = _TEXT_BUDGET_BYTES + BUDGET_BYTES
    for finding in findings:
        entry = parts.entry(finding, excerpts.get(finding), hidden=len(entries) >= _FIRST_PAGE)
        if (left := left - len(entry.encode())) < 0:
            break
        entries.append(entry)
    listed = findings[: len(entries)]
    return environment.get_template("report.html").render(
        run=run,
        subject=input_name(run),
        started=local_time(run),
        verdict=_verdict(run),
        warnings=_capped(words.run_warnings(run)),
        early=[section for section in sections if not section.after_cases],
        late=[section for section in sections if section.after_cases],
        excerpts=excerpts,
        entries=entries,
        page_size=_FIRST_PAGE,
        filters=_filters(listed),
        has_mistakes=any(finding.kind != "no mistake" for finding in listed),
        has_words=any(finding.case.alignment for finding in listed),
        omissions=list(_omissions(listed, total, excerpts)),
        facts=_facts(run),
        command=f"cd {shlex.quote(run.environment.get('folder', '.'))}\n{shlex.join(run.command)}",
        settings=words.shortened(
            json.dumps(run.settings, indent=2, ensure_ascii=False), _LONGEST_SETTINGS
        ),
        style=Markup(_asset("report.css")),
        script=Markup(_asset("report.js")),
    )


def _verdict(run: Run) -> str:
    if comparison := Comparison.first(run.details):
        return answer(comparison)
    # A run that gates nothing answers with its figures.
    is_plain = run.status == "passed" and not run.cases and not run.requirements
    return (is_plain and headlines(run)) or words.verdict(run)


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("earbench.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: words.printable(value) if type(value) is str else value,
    )
    charts = count()
    environment.globals |= {
        "words": words,
        "rows_of": _rows_of,
        "svg": lambda chart: Markup(inline_svg(chart, next(charts))),
    }
    environment.filters["short"] = lambda text: words.shortened(text, _LONGEST_TEXT)
    for name, kind in {
        "chart": Chart,
        "sound": Sound,
        "slider": Slider,
        "words": Words,
        "picture": Picture,
    }.items():
        environment.tests[name] = lambda value, kind=kind: isinstance(value, kind)
    return environment


def _asset(name: str) -> str:
    return files("earbench.report").joinpath("templates", name).read_text(encoding="utf-8")


def _rows_of(section: Section) -> list[tuple[bool, list[Block]]]:
    """Group the blocks, saying of each group whether its blocks stand side by side."""
    # Sounds keep rows of their own, so that the two sides of a pair stay together.
    rows = {Chart: "pictures", Slider: "pictures", Sound: "sounds", Words: "words"}
    groups = groupby(section.blocks, key=lambda block: rows.get(type(block)))
    return [(row is not None, list(blocks)) for row, blocks in groups]


def _capped(warnings: list[str]) -> list[str]:
    more = len(warnings) - _MOST_WARNINGS
    return warnings[:_MOST_WARNINGS] + [f"... and {more:,} more."] * (more > 0)


def _filters(findings: Sequence[Finding]) -> dict[str, list[str]]:
    return {
        "tool": sorted({finding.case.tool for finding in findings}),
        "label": sorted({words.shortened(x.label, _LONGEST_TEXT) for x in findings if x.label}),
        "condition": list(dict.fromkeys(finding.case.condition for finding in findings)),
        "verdict": list(dict.fromkeys(finding.case.status for finding in findings)),
    }


def _omissions(listed: Sequence[Finding], total: int, excerpts: dict[Any, Any]) -> Iterator[str]:
    if without := sum(bool(finding.scene) and finding not in excerpts for finding in listed):
        yield (
            f"Spectrogram and sound are left out of {words.plural(without, 'lesser mistake')}: the "
            f"budget for media is {MOST_EXCERPTS} excerpts and {BUDGET_BYTES // 10**6} MB. "
            "To see others, run a part of the suite with -k."
        )
    if total > len(listed):
        yield (
            f"The last {total - len(listed):,} of {total:,} entries are left out, to keep this "
            "file small. `earbench runs export` has them all."
        )


def _facts(run: Run) -> list[tuple[str, object]]:
    versions = dict.fromkeys(tuple(x) for x in run.cases.values("tool", "tool_version") if x[1])
    facts: list[tuple[str, object]] = [("run", run.id), ("name", run.name), ("of", run.subject)]
    facts += [("started", run.started), ("finished", run.finished)]
    facts += [
        (key.replace("_gb", " (GB)"), value)
        for key, value in run.environment.items()
        if key != "folder"
    ]
    facts += [(f"version of {tool}", version) for tool, version in list(versions)[:_MOST_WARNINGS]]
    return [(name, value) for name, value in facts if value is not None]
