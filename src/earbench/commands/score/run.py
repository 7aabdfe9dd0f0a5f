"""`earbench score`: judge saved detections against the truth."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from earbench.commands.score.cases import cases_of, find_audio
from earbench.commands.score.checks import (
    require_extent,
    require_known_columns,
    require_shared_recording,
)
from earbench.commands.score.dataframes import as_files, is_dataframe
from earbench.commands.score.inputs import absolute, read_estimate, read_source, tool_names
from earbench.commands.score.joining import Joined, join
from earbench.commands.score.ranges import limit_to_ranges
from earbench.commands.score.source import Source
from earbench.commands.shared.options import takes_options
from earbench.commands.shared.slicing import measure_slices, slices_of
from earbench.core.details.scoring import UnmatchedRecordings
from earbench.core.details.summary import Summary
from earbench.core.events import Indices
from earbench.core.measurements import Detail, Measurement, Where
from earbench.errors import EarbenchError, some
from earbench.formats.corpus.ranges import read_ranges
from earbench.formats.yaml_files import shown_path
from earbench.runs import Cases, Run, RunStore, new_run
from earbench.scoring import Corpus, Scores, Scoring, score_operating_points, score_recordings
from earbench.scoring.plausibility import check_detections, check_truth
from earbench.tasks.detection.scoring_files import read_durations

_MOST_LISTED = 1000


@dataclass(frozen=True)
class ScoreOptions:
    """The options of `earbench score`.

    Attributes:
        truth: The labels: a file, a folder or a DataFrame.
        estimates: One of those for each tool. A dictionary of DataFrames names the tools.
        scoring: How they are judged. The default is by overlap.
        durations: A table of names and seconds, or a folder of audio.
        annotated: A table, a UEM or a folder of them, with the only ranges of time to judge.
        exhaustive: Whether every sound was labelled. If so, a recording that only `durations`
            names has no calls.
        columns: The column of each field, on both sides.
        truth_columns: The same, for the truth alone.
        estimate_columns: The same, for the estimates alone.
        ignore: Files in the folders that hold no events.
        audio: The folder of the recordings. The run then has each one's mistakes, to be heard.
        by: Also give the figures for each value of these, such as "site" or "hour".
        metadata: A table of what is known of each recording, or a DataFrame.
        seed: Seeds the intervals.
        command: The command line that repeats the run, for the record.
    """

    truth: Any
    estimates: Any
    scoring: Scoring | None = None
    _: KW_ONLY
    durations: Path | None = None
    annotated: Path | None = None
    exhaustive: bool | None = None
    columns: Mapping[str, str] | None = None
    truth_columns: Mapping[str, str] | None = None
    estimate_columns: Mapping[str, str] | None = None
    ignore: Sequence[Path] = ()
    audio: Path | None = None
    by: Sequence[str] = ()
    metadata: Any = None
    seed: int = 0
    command: Sequence[str] = ()


@takes_options(ScoreOptions)
def score(options: ScoreOptions) -> Run:
    """Score each estimate, a file or a folder, against the truth; save the run and return it.

    In psds mode, estimates without scores are the operating points of one tool, as are a
    folder's files if they are about the same recordings.

    >>> score("truth.txt", ["found.txt"], Scoring(mode="onset")).measurements[0].value
    0.5
    """
    with as_files(options.truth, options.estimates) as (truth, estimates):
        run = _score(replace(options, truth=truth, estimates=estimates))
    if is_dataframe(options.truth):
        run.subject = run.settings["truth"] = "DataFrame"
    RunStore().save(run)
    return run


def _score(options: ScoreOptions) -> Run:
    scoring, exhaustive = options.scoring or Scoring(), options.exhaustive
    truth, estimates = Path(options.truth), [Path(estimate) for estimate in options.estimates]
    durations, annotated = options.durations, options.annotated
    if not estimates:
        raise EarbenchError("There is nothing to score. Give one estimate or more.")
    others = [truth, *estimates, *options.ignore, *(Path(x) for x in (durations, annotated) if x)]
    truth_columns = {**(options.columns or {}), **(options.truth_columns or {})}
    estimate_columns = {**(options.columns or {}), **(options.estimate_columns or {})}
    true = read_source(truth, truth_columns, others, is_truth=True)
    for listed in (true.uem, annotated and read_ranges(Path(annotated))):
        if listed:
            limit_to_ranges(true, listed, exhaustive=bool(exhaustive))
    is_in_ranges = scoring.annotated or len(true.annotated) == len(true.recordings)
    if scoring.mode == "psds" and not (durations or is_in_ranges):
        raise EarbenchError(
            "PSDS counts false alarms per hour, so it needs --durations: a table of file names "
            "and seconds, or the folder of the recordings."
        )
    points_of = true if scoring.mode == "psds" else None
    outputs = [
        read_estimate(path, estimate_columns, others, as_points_of=points_of) for path in estimates
    ]
    settings = scoring.to_json() | {
        "truth": str(true.path),
        "estimates": [str(absolute(path)) for path in estimates],
        "durations": str(Path(durations).absolute()) if durations else None,
        **({"annotated": str(Path(annotated).absolute())} if annotated else {}),
        "exhaustive": exhaustive,
        "truth_columns": truth_columns,
        "estimate_columns": estimate_columns,
        "seed": options.seed,
        "data": true.digest(),
        "rules": {"": scoring.rules()},
        "true_events": true.checksum(),
    }
    run = new_run("score", str(true.path), settings, options.command)
    run.warnings += [note for source in chain([true], *outputs) for note in source.notes]
    seconds = {}
    if durations:
        seconds = _durations_of(true, Path(durations), scoring, bool(exhaustive), run.warnings)
    names = true.short(true.recordings)
    duration = np.array([seconds.get(name) for name in true.recordings], dtype=float)

    audio = find_audio(Path(options.audio), names) if options.audio else None
    slices = slices_of(names, options.by, options.metadata, audio, run.warnings)
    tables = dict(zip(names, (true.files.get(name, []) for name in true.recordings), strict=True))
    cases = []

    tools = _group_into_tools(tool_names(estimates), outputs, scoring, run.warnings)
    for tool, points in tools.items():
        joins = [join(true, point) for point in points]
        require_shared_recording(true, points[0], joins)
        require_known_columns(true, points[0], scoring, {*truth_columns, *estimate_columns})
        shared = duration, exhaustive, true.annotated, true.unjudged
        each = [Corpus(names, true.placed, one.found, *shared) for one in joins]
        for corpus, point in zip(each, points, strict=True):
            _check_times(corpus, scoring, true.path, point.path)
            require_extent(true, point, scoring)
        scores = _score_points(each, scoring, {"tool": tool}, options.seed)
        _add(run, tool, scores, joins, prefix=f"{tool}: " if len(tools) > 1 else "")
        run.add(
            measure_slices(
                slices, names, {"tool": tool}, partial(_score_slice, each, scoring, options.seed)
            )
        )
        if audio and len(each) == 1:
            cases.append(cases_of(tool, each[0], scoring, audio, tables))
    if cases:
        run.cases = Cases(chain(*cases))
    return run


def _score_points(points: list[Corpus], scoring: Scoring, where: Where, seed: int) -> Scores:
    if len(points) > 1:
        return score_operating_points(points, scoring, where=where, seed=seed)
    return score_recordings(points[0], scoring, where=where, seed=seed)


def _score_slice(
    points: list[Corpus], scoring: Scoring, seed: int, positions: Indices, where: Where
) -> list[Measurement | Detail]:
    scores = _score_points([corpus.select(positions) for corpus in points], scoring, where, seed)
    return [*scores.measurements, *scores.details]


def _check_times(corpus: Corpus, scoring: Scoring, truth: Path, estimate: Path) -> None:
    for check, path in ((check_truth, truth), (check_detections, estimate)):
        try:
            check(corpus, scoring)
        except EarbenchError as error:
            raise EarbenchError(f"{shown_path(path)}: {error}") from error


def _durations_of(
    true: Source, path: Path, scoring: Scoring, exhaustive: bool, warnings: list[str]
) -> dict[str, float]:
    """Return the annotated recordings' lengths, and add to the truth those that have no calls."""
    listed = read_durations(path)
    pairs = true.pair(listed, lone_ones_match=True)
    if not pairs and exhaustive:
        if true.is_folder or true.names_recordings or len(true.placed.events):
            raise EarbenchError(
                f"{path} names none of the recordings of the truth, such as "
                f"{some(true.short(true.recordings), 3)}, so all that it lists would count as "
                "having no calls. Name the recordings alike."
            )
        true.recordings.clear()  # an empty table is about no recording at all
    seconds = {ours: listed[theirs] for theirs, ours in pairs.items()}
    if lacking := true.short(name for name in true.recordings if name not in seconds):
        problem = f"{path}: there is no duration for {some(lacking)}."
        if scoring.mode == "psds":
            raise EarbenchError(f"{problem} PSDS needs one for every annotated recording.")
        warnings.append(f"{problem} So false alarms per hour are unknown.")
    unlabelled = [name for name in listed if name not in pairs]
    if not exhaustive:
        if not unlabelled or scoring.mode != "psds" or path.is_dir():
            return seconds
        warnings.append(
            f"{path} lists recordings that the truth does not name. As in psds_eval, they count as "
            f"having no events ({len(unlabelled):,}): {some(unlabelled)}."
        )
    for name in unlabelled:
        # A folder's recordings are named from the folder on, so that the name survives a move.
        own = name.removeprefix(f"{path.absolute()}/")
        own = name if own in true.recordings else own
        true.recordings.setdefault(own, len(true.recordings))
        seconds[own] = listed[name]
    return seconds


def _group_into_tools(
    names: list[str], outputs: list[list[Source]], scoring: Scoring, warnings: list[str]
) -> dict[str, list[Source]]:
    """Name each tool's operating points. Beside a folder of them, each estimate is a tool."""
    singles = list(chain(*outputs))
    if scoring.mode == "psds" and len(singles) == len(outputs) > 1:
        if not all(np.isfinite(output.placed.events.score).any() for output in singles):
            stems = {re.sub(r"[-_. \d]+$", "", name) for name in names}
            stem = stems.pop() if len(stems) == 1 else ""
            return {stem or "estimates": singles}
        warnings.append("Every estimate has scores, so each is a tool, not an operating point.")
    return dict(zip(names, outputs, strict=True))


def _add(run: Run, tool: str, scores: Scores, joins: list[Joined], *, prefix: str) -> None:
    run.measurements += scores.measurements
    extra = sorted({name for joined in joins for name in joined.unannotated})
    lacking = sorted(set.intersection(*(set(joined.without_output) for joined in joins)))
    listed = extra[:_MOST_LISTED], lacking[:_MOST_LISTED]
    unmatched = UnmatchedRecordings(*listed, len(extra), len(lacking))
    run.details += scores.details
    run.details += [detail.at({"tool": tool}) for detail in (unmatched, Summary(in_full=True))]
    warnings = [*(warning for joined in joins for warning in joined.warnings), *scores.warnings]
    run.warnings += [prefix + warning for warning in dict.fromkeys(warnings)]
