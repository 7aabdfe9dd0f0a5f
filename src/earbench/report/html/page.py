"""The HTML report: one file that opens offline and makes no request."""

import json
import shlex
from collections.abc import Sequence
from importlib.resources import files
from itertools import count, groupby
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from earbench.core.details.comparison import Comparison
from earbench.core.subjects import Subject
from earbench.report import words
from earbench.report.blocks import Block, Changes, Chart, Section, Slider, Sound, Words
from earbench.report.comparison import answer
from earbench.report.figures import inline_svg
from earbench.report.history import headlines, input_name, local_time
from earbench.report.html.findings import Finding, findings_of, findings_of_changes
from earbench.report.html.listing import PAGE_SIZE, Listing
from earbench.report.html.media import BUDGET_BYTES, make_excerpts
from earbench.report.html.spectrogram import Picture
from earbench.report.overview import overview, scores_nothing
from earbench.report.sections import sections_of
from earbench.report.tables import subject_groups
from earbench.runs import Run

_MOST_ENTRIES = 12_000
_MOST_CHANGES = 4000
_TEXT_BUDGET_BYTES = 7_000_000
_LONGEST_TEXT = 600
_LONGEST_SETTINGS = 200_000
_MOST_WARNINGS = 50
_SCRIPTS = ("players.js", "listings.js", "tables.js", "sliders.js")


def render_page(run: Run) -> str:
    """Return the report of a run."""
    sections = sections_of(run)
    blocks = [x.sound if isinstance(x, Words) else x for part in sections for x in part.blocks]
    events = [event for x in blocks if isinstance(x, Changes) for event in x.events]
    changed = findings_of_changes(events, _MOST_CHANGES)
    findings, total = findings_of(run, _MOST_ENTRIES)
    # The first page of each list has its pictures, however long the other is.
    owners = [
        *changed[:PAGE_SIZE],
        *findings[:PAGE_SIZE],
        *changed[PAGE_SIZE:],
        *findings[PAGE_SIZE:],
    ]
    excerpts = make_excerpts([*(x for x in blocks if isinstance(x, Sound)), *owners])
    environment = _environment()
    parts: Any = environment.get_template("parts.html").module

    def render(finding: Finding, *more: object) -> Markup:
        return Markup(parts.entry(finding, excerpts.get(finding), *more))

    budget = _TEXT_BUDGET_BYTES + BUDGET_BYTES
    changes = Listing.within(budget, "changes", changed, len(events), render)
    cases = Listing.within(budget - changes.size, "cases", findings, total, render)
    subjects = [subject for group in subject_groups(run).values() for subject in group]
    is_comparison = bool(Comparison.first(run.details))
    return environment.get_template("report.html").render(
        run=run,
        subject=input_name(run),
        started=local_time(run),
        verdict=_verdict(run),
        colour=_colour(run, [] if is_comparison else subjects),
        overview=[] if is_comparison else overview(run),
        warnings=_capped(words.run_warnings(run)),
        early=[section for section in sections if not section.after_cases],
        late=[section for section in sections if section.after_cases],
        excerpts=excerpts,
        subjects=subjects,
        changes=changes,
        cases=cases,
        facts=_facts(run),
        command=f"cd {shlex.quote(run.environment.get('folder', '.'))}\n{shlex.join(run.command)}",
        settings=words.shortened(
            json.dumps(run.settings, indent=2, ensure_ascii=False), _LONGEST_SETTINGS
        ),
        style=Markup(_asset("report.css")),
        script=Markup("\n".join(map(_asset, _SCRIPTS))),
    )


def _verdict(run: Run) -> str:
    if comparison := Comparison.first(run.details):
        return answer(comparison)
    # A run that gates nothing answers with its figures.
    is_plain = words.is_only_measured(run) and not run.cases
    return (is_plain and headlines(run)) or words.verdict(run)


def _colour(run: Run, subjects: Sequence[Subject]) -> str:
    """A run that passed is not green while a tool gets nothing right somewhere."""
    is_flawed = run.status == "passed" and any(map(scores_nothing, subjects))
    return "scored" if is_flawed or words.is_only_measured(run) else run.status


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
        "page_size": PAGE_SIZE,
        "rows_of": _rows_of,
        "svg": lambda chart: Markup(inline_svg(chart, next(charts))),
    }
    environment.filters["short"] = lambda text: words.shortened(text, _LONGEST_TEXT)
    for name, kind in {
        "changes": Changes,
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
    shown = (x.table or x if isinstance(x, Chart) else x for x in section.blocks)
    groups = groupby(shown, key=lambda block: rows.get(type(block)))
    return [(row is not None, list(blocks)) for row, blocks in groups]


def _capped(warnings: list[str]) -> list[str]:
    more = len(warnings) - _MOST_WARNINGS
    return warnings[:_MOST_WARNINGS] + [f"... and {more:,} more."] * (more > 0)


def _facts(run: Run) -> list[tuple[str, object]]:
    versions = dict.fromkeys(tuple(x) for x in run.cases.values("tool", "tool_version") if x[1])
    facts: list[tuple[str, object]] = [("run", run.id), ("name", run.name), ("of", run.subject)]
    facts += [("started", run.started), ("finished", run.finished)]
    facts += [
        (key.replace("_gb", " (GB)").replace("_", " "), value)
        for key, value in run.environment.items()
        if key not in ("folder", "commit_time", "from_commit")
    ]
    facts += [(f"version of {tool}", version) for tool, version in list(versions)[:_MOST_WARNINGS]]
    return [(name, value) for name, value in facts if value is not None]
