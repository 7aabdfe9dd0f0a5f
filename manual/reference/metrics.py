"""The page of metrics, from their declarations.

A metric is found if it is a module's constant, alone or in a tuple, list, map or `Measure`. One
that a function makes needs such a constant as its pattern, which the function can `replace`.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path

import earbench
from earbench.core.metrics import Metric
from earbench.synth.measures.measure import Measure
from manual.reference.page import Page, item

# Each heading, what measures its metrics, and the start of the name of each module that declares
# them. A module belongs to the longest start that fits it.
_GROUPS = [
    ("Every suite", "`earbench test`, for every kind of tool", ["commands.shared"]),
    ("Events", "suites of detectors, and `earbench score`", ["scoring", "tasks.detection"]),
    ("Unlabelled recordings", "`earbench detect`", ["commands.suites.detect"]),
    ("Calibration", "`earbench calibrate`", ["commands.calibrate"]),
    ("Speakers", "suites of diarizers, and `score --mode diarization`", ["scoring.diarization"]),
    ("Text", "suites of speech recognisers, and `score --mode text`", ["scoring.text"]),
    ("Voices", "suites of text-to-speech tools, beside those of text", ["tasks.text"]),
    (
        "Audio",
        "suites of tools that return audio, and `pitch`, `loudness`, `timbre` and `distance`",
        ["synth", "tasks.audio", "commands.synthesis"],
    ),
    ("Latency", "`earbench latency`", ["synth.latency", "synth.measures.latency"]),
    ("Response", "`earbench response`", ["commands.synthesis.response"]),
    ("nas-eval", "the commands for synthesizers, under nas-eval's names", ["synth.nas_eval"]),
    (
        "Identification",
        "`earbench robustness` and `earbench scale`",
        ["tasks.identification", "commands.identifiers"],
    ),
    ("Pexeso", "`earbench score --mode pexeso`", ["scoring.fingerprinting"]),
    ("BAF", "`earbench score --mode baf`", ["scoring.fingerprinting.baf"]),
    (
        "Time and memory",
        "`earbench bench`, and other commands that time a tool",
        ["commands.shared.costs", "commands.suites.bench"],
    ),
    ("Batches", "`earbench batch`", ["commands.batch"]),
]
_DECLARES = re.compile(r"\b(Metric|PairMetric|Ratio|Measure)\(")
# These make metrics again from what a run has stored.
_READERS = ("core.", "runs.")
_ROLES = {
    "guard": "`compare` gates on it too",
    "cost": "varies from run to run",
    "legacy": "repeats another program's faults",
}


def every_metric(gaps: list[str]) -> dict[str, list[Metric]]:
    """Return the metrics under each heading. A module that has no heading goes to `gaps`."""
    headings = {start: heading for heading, _, starts in _GROUPS for start in starts}
    found: dict[str, list[Metric]] = defaultdict(list)
    source = Path(earbench.__file__).parent
    for path in sorted(source.rglob("*.py")):
        name = ".".join(path.relative_to(source).with_suffix("").parts)
        text = path.read_text(encoding="utf-8")
        if name.startswith(_READERS) or not _DECLARES.search(text):
            continue
        # Constants that the module assigns, and not those that it imports.
        own = re.findall(r"^(\w+)(?::[^=\n]+)? = ", text, re.MULTILINE)
        module = import_module(f"earbench.{name}")
        metrics = list(_within([getattr(module, constant, None) for constant in own]))
        start = max((x for x in headings if name.startswith(x)), key=len, default=None)
        if start:
            found[headings[start]] += metrics
        elif metrics:
            gaps.append(f"{name} is under no heading")
    return found


def write(page: Page) -> None:
    """List every metric, by what measures it."""
    page.add(
        "# Metrics",
        "Use these names in `require` and `--metric`; they are also the names in a run's JSON. "
        "The title is what tables show. A headline is the metric by which a tool is summed up.",
    )
    found = every_metric(page.gaps)
    for heading, measured_by, _ in _GROUPS:
        page.add(f"## {heading}", f"These are measured by {measured_by}.")
        entries = {(x.name, x.description): x for x in found[heading]}
        page.add_list(_entry(page, heading, metric) for metric in entries.values())


def _within(value: object) -> Iterator[Metric]:
    if isinstance(value, Metric):
        yield value
    elif isinstance(value, Measure):
        yield from value.metrics
    elif isinstance(value, Mapping):
        yield from _within([*value, *value.values()])
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _within(part)


def _entry(page: Page, heading: str, metric: Metric) -> str:
    facts = [
        f'"{metric.title}"' if metric.title != metric.name.replace("_", " ") else "",
        f"unit: {metric.unit}" if metric.unit else "",
        f"{metric.better} is better" if metric.better else "",
        "a headline" if metric.is_headline else "",
        _ROLES.get(metric.role or "", ""),
    ]
    description = page.describe(f"{heading}: {metric.name}", metric.description)
    if getattr(metric, "has_improvement", False):
        name = metric.improvement.name  # type: ignore[attr-defined]
        description += f" `{name}` is its gain over what the tool was given."
    return item(f"`{metric.name}`", facts, description)
