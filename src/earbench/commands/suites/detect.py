"""`earbench detect`: run a detector over recordings without labels, and write what it finds."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any

from earbench.audio import AUDIO_SUFFIXES
from earbench.commands.convert import above_threshold
from earbench.commands.shared.event_files import EVENTS, event_format, write_event_file
from earbench.commands.shared.options import Options, StrPath, takes_options
from earbench.commands.shared.placement import Placement
from earbench.commands.shared.reuse import Reuse, take_over_interrupted
from earbench.commands.shared.suite_cases import make_cases
from earbench.commands.suites.test import RunSuiteOptions, run_cases
from earbench.core.details.summary import Summary, declare
from earbench.core.events import is_frame, label_lists
from earbench.core.measurements import Where
from earbench.core.metrics import Metric, Ratio
from earbench.core.ratios import measure_ratios
from earbench.entries.building import build_tools
from earbench.entries.loading import Loading
from earbench.entries.presets import DETECTORS
from earbench.entries.section import placed, validate
from earbench.entries.tools import ToolEntry
from earbench.errors import EarbenchError, some, suggest
from earbench.formats.yaml_files import Place, Plain
from earbench.metadata.table import read_metadata
from earbench.runner import LazyCases
from earbench.runs import CaseRecord, Run, RunStore
from earbench.suite import Suite, SuiteFile
from earbench.suite.loader import load_tool_entries
from earbench.suite.model import Part
from earbench.suite.schema import document_schema
from earbench.support import outputs
from earbench.support.folders import files_under
from earbench.support.plugins import plugin_names
from earbench.tasks.detection.task import Detection
from earbench.tasks.detection.truth import Expected
from earbench.tasks.registry import task_of
from earbench.tasks.task import Figures, Test

_COUNT = Ratio(
    "detections",
    "detections",
    is_headline=True,
    numerator="detections",
    description="The number of detections, in all and for each label.",
)
_METRICS = (
    _COUNT,
    Ratio(
        "recordings",
        "recordings",
        numerator="recordings",
        description="The recordings that the tool finished without an error.",
    ),
    Ratio("hours", "hours", numerator="hours", description="The length of those recordings."),
    Ratio(
        "detections_per_hour",
        "detections an hour",
        numerator="detections",
        denominator="hours",
        scale="count",
        description="Detections divided by hours.",
    ),
)


@dataclass(frozen=True)
class DetectOptions(Placement, Options):
    """The options of `earbench detect`.

    Attributes:
        folder: The recordings: a folder, or one file.
        tool: A preset or a built-in, "file.py:function", or "FILE.yml[:NAME]".
        output: The table to write. Without one, `run.detections()` has the events.
        output_format: "csv", "jsonl", "raven", or "audacity" for a folder. Default: by its ending.
        config: The tool's settings.
        metadata: A table of what is known of each recording, for a Python tool that asks for it.
        jobs: How many cases run at once. The default is one per core.
        cache: Reuse the tool's outputs for audio that has not changed.
        resume: Go on with the last run on this folder, if it was interrupted.
        cluster: Run on the Dask scheduler at this address, or on "local".
    """

    folder: StrPath
    _: KW_ONLY
    tool: str
    output: StrPath | None = None
    output_format: str | None = None
    config: Mapping[str, Any] | None = None
    metadata: StrPath | None = None
    jobs: int | None = None
    cache: bool = False
    resume: bool = False
    cluster: str | None = None


@dataclass(frozen=True, eq=False)
class _Survey(Detection):
    """Without a truth, detections can only be counted."""

    @property
    def metrics(self) -> Sequence[Metric]:
        return _METRICS

    def summarise(self, cases: Iterable[CaseRecord], where: Where, seed: int) -> Figures:
        counts, labels = [], Counter[str]()
        for case in cases:
            if not case.error:
                found = above_threshold(
                    case.found.select(~is_frame(case.found)), self.judging.scoring.threshold
                )
                labels.update(label for own in label_lists(found) for label in own)
                hours = (case.duration or 0) / 3600
                counts.append(
                    (case.file, {"detections": len(found), "recordings": 1, "hours": hours})
                )
        by_label = [
            _COUNT.measured(count, {**where, "label": x}) for x, count in labels.most_common()
        ]
        return Figures(
            [
                *measure_ratios(_METRICS, counts, where),
                *by_label,
                declare(_METRICS, where),
                Summary(lists_labels=True).at(where),
            ]
        )


@takes_options(DetectOptions)
def run_detect(options: DetectOptions) -> Run:
    """Run a detector over every recording, write its detections, and return the saved run.

    >>> len(run_detect("references", tool="energy").cases)
    2
    """
    source = Path(options.folder).absolute()
    output = Path(options.output) if options.output else None
    file_format = event_format(output, options.output_format) if output else ""
    if len(options.targets) > 1 and not options.shard:
        raise EarbenchError("To divide the recordings among several targets, add --shard.")
    if not source.exists():
        raise EarbenchError(f"{options.folder}: there is no such folder or recording.")
    paths = files_under(source, AUDIO_SUFFIXES) if source.is_dir() else [source]
    if not paths:
        raise EarbenchError(f"{options.folder}: this folder holds no recordings.")
    entry = replace(_tool_entry(options.tool, options.config or {}), recordings=paths)
    build_tools([entry.section])
    loading = Loading(None)
    task = _Survey().for_tool(entry, loading)
    tool = task.build_tool(entry, loading)
    if output and (output.suffix or file_format != "audacity"):
        if file_format == "audacity" and len(paths) > 1:
            raise EarbenchError(f"{output}: Audacity's labels are of one recording. Give a folder.")
        outputs.require_replaceable(output, EVENTS, inputs=[*paths, *tool.files.inputs])
    root = source if source.is_dir() else source.parent
    tests = [
        Test(path, Expected(), path.name, shown_as=path.relative_to(root).as_posix())
        for path in paths
    ]
    table = read_metadata(options.metadata) if options.metadata else None
    suite = Suite(source.name, [Part(task, tests, {tool: task})], [], metadata=table)
    loaded = SuiteFile(source, [suite], [], [])
    planned = make_cases(loaded, seed=options.seed)
    cases = options.spread(LazyCases(lambda: (replace(case, step="detect") for case in planned)))

    store = RunStore()
    run = options.start_run("detect", source, config=None, tools={tool.name: tool.definition()})
    run.warnings += loading.warnings.values()
    earlier = (
        take_over_interrupted(run, ("tool", "targets", "shard"), store) if options.resume else None
    )
    shared = {
        x: getattr(options, x)
        for x in ("targets", "shard", "batch_mb", "cluster", "jobs", "cache", "seed", "progress")
    }
    run = run_cases(
        loaded, cases, run, store, RunSuiteOptions(source, **shared), Reuse(store, earlier)
    )
    done = [file for file, error in run.cases.values("file", "error") if not error]
    if output and done:
        found = above_threshold(run.detections(), task.judging.scoring.threshold)
        found = replace(found, extra={k: v for k, v in found.extra.items() if k != "target"})
        write_event_file(found, output, file_format, done)
        if broken := [file for (file,) in run.cases.where(status="error").values("file")]:
            run.warnings.append(f"{output} lacks the recordings that had errors: {some(broken)}.")
    return run


def _tool_entry(name: str, config: Mapping[str, Any]) -> ToolEntry:
    """Return the entry that a suite would have for what `--tool` names."""
    settings = {key: x if isinstance(x, list | dict) else Plain(x) for key, x in config.items()}
    path, _, chosen = (
        name.rpartition(":") if not name.endswith((".yml", ".yaml")) else (name, "", "")
    )
    if path.endswith((".yml", ".yaml")):
        entries = {
            x.name: x for x in load_tool_entries(Path(path)) if task_of(x.section) is Detection
        }
        if chosen not in entries and (chosen or len(entries) != 1):
            raise EarbenchError(
                f"--tool {name}: name a detector, as {path}:NAME. {suggest(chosen, entries)}"
            )
        return replace(entries[chosen or next(iter(entries))], overrides=settings)
    known = [*DETECTORS, *plugin_names("tools")]
    if not path and name.lower() not in known:
        raise EarbenchError(
            f"--tool {name}: {suggest(name, known)} Or give file.py:function, or FILE.yml."
        )
    kind = "python" if path else "preset" if name.lower() in DETECTORS else "builtin"
    place, name = Place(Path.cwd() / "tool", "--tool", 1, {}), name if path else name.lower()
    tools = placed({name: placed({kind: name, "config": settings}, place)}, place)
    section = validate(document_schema(), placed({"tools": tools}, place)).tools[name]
    return ToolEntry(Path(path).stem if path else name, section, {})
