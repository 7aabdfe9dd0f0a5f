"""`earbench score`."""

import csv
import json
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

from earbench.cli.shared.measuring import (
    FiguresOption,
    FormatOption,
    ReportOption,
    RunFormat,
    SeedOption,
    command_line,
    finish,
    require_writable,
)
from earbench.cli.shared.repeats import NoRepeats
from earbench.commands.score.run import score as score_files
from earbench.errors import EarbenchError
from earbench.formats.fields.columns import parse_column_options
from earbench.formats.tables.numbers import parse_clock, parse_number
from earbench.scoring import MODES, Scoring
from earbench.support import outputs
from earbench.tasks.detection.scoring_files import read_label_map, read_thresholds, write_thresholds

app = typer.Typer()


def _option(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(*flag.split(), metavar=metavar, help=text, show_default=False)


@app.command(cls=NoRepeats)
def score(
    context: typer.Context,
    truth: Annotated[Path, typer.Argument(metavar="TRUTH", help="Labels: a file or a folder.")],
    estimates: Annotated[
        list[Path],
        typer.Argument(metavar="ESTIMATE...", help="Detections: a file or a folder for each tool."),
    ],
    mode: Annotated[
        str, _option("--mode", "MODE", f"{', '.join(MODES)}.  [default: overlap]")
    ] = "overlap",
    min_overlap: Annotated[
        float | None,
        _option(
            "--min-overlap", "SECONDS", "overlap, segment: the least shared time.  [default: any]"
        ),
    ] = None,
    reach: Annotated[
        float | None,
        _option(
            "--reach",
            "SECONDS",
            "overlap: detected time further than this from the truth is false.  [default: 5]",
        ),
    ] = None,
    iou: Annotated[
        float | None, _option("--iou", "X", "overlap: pair one to one, by intersection over union.")
    ] = None,
    boxes: Annotated[
        bool, _option("--boxes", None, "overlap: take --iou of time-frequency boxes.")
    ] = False,
    collar: Annotated[
        float | None,
        _option(
            "--collar", "SECONDS", "event, onset: how far off a time may be.  [default: 0.2, 0.05]"
        ),
    ] = None,
    length_fraction: Annotated[
        float | None,
        _option(
            "--length-fraction",
            "X",
            "event: an end may be off by this share of the true length.  [default: 0.5]",
        ),
    ] = None,
    onset_only: Annotated[bool, _option("--onset-only", None, "event: ignore the ends.")] = False,
    resolution: Annotated[
        float | None,
        _option("--resolution", "SECONDS", "segment: a segment's length.  [default: 1]"),
    ] = None,
    dtc: Annotated[
        float | None,
        _option("--dtc", "X", "psds: share of a detection that must be true.  [default: 0.5]"),
    ] = None,
    gtc: Annotated[
        float | None,
        _option("--gtc", "X", "psds: share of a true event to be detected.  [default: 0.5]"),
    ] = None,
    cttc: Annotated[
        float | None,
        _option("--cttc", "X", "psds: share that makes a cross-trigger.  [default: 0.3]"),
    ] = None,
    alpha_ct: Annotated[
        float | None, _option("--alpha-ct", "X", "psds: the cost of cross-triggers.  [default: 0]")
    ] = None,
    alpha_st: Annotated[
        float | None, _option("--alpha-st", "X", "psds: the cost of uneven labels.  [default: 0]")
    ] = None,
    max_efpr: Annotated[
        float | None,
        _option("--max-efpr", "X", "psds: the most false alarms per hour.  [default: 100]"),
    ] = None,
    merge_overlaps: Annotated[
        bool, _option("--merge-overlaps", None, "psds: first merge events of one label that meet.")
    ] = False,
    top: Annotated[
        int | None,
        _option(
            "--top",
            "K",
            "clip: the K best labels are the answer.  [default: 1, or all that reach --threshold]",
        ),
    ] = None,
    durations: Annotated[
        Path | None,
        _option(
            "--durations",
            "PATH",
            "For psds and false alarms per hour: a table of names and seconds, or the audio.",
        ),
    ] = None,
    label_map: Annotated[
        Path | None,
        _option("--label-map", "FILE", "Rename labels on both sides: rows of old, new."),
    ] = None,
    labels: Annotated[
        list[str] | None, _option("--labels", "A,B", "Score only these labels. May be repeated.")
    ] = None,
    collapse: Annotated[bool, _option("--collapse", None, "Treat all labels as one.")] = False,
    threshold: Annotated[
        str | None, _option("--threshold", "X|FILE", "Drop lower scores. A file has one per label.")
    ] = None,
    save_thresholds: Annotated[
        Path | None, _option("--save-thresholds", "FILE", "Write each label's best threshold here.")
    ] = None,
    merge_gap: Annotated[
        float | None, _option("--merge-gap", "SECONDS", "Merge detections of one label this close.")
    ] = None,
    annotated: Annotated[
        str | None,
        _option(
            "--annotated",
            "START-END|FILE",
            "Only this range was labelled, or the ranges that a table or a UEM lists.",
        ),
    ] = None,
    shots: Annotated[
        int | None,
        _option("--shots", "N", "Each recording's first N true events are only examples."),
    ] = None,
    exhaustive: Annotated[
        bool | None,
        _option("--exhaustive/--no-exhaustive", None, "State whether every sound was labelled."),
    ] = None,
    legacy: Annotated[
        bool, _option("--legacy", None, "Leave undetected labels out of means, as sed_eval does.")
    ] = False,
    column: Annotated[
        list[str] | None,
        _option(
            "--column --columns",
            "FIELD=NAME",
            "Name a column that is not recognised, on both sides.",
        ),
    ] = None,
    truth_column: Annotated[
        list[str] | None, _option("--truth-column", "FIELD=NAME", "The same, for the truth alone.")
    ] = None,
    estimate_column: Annotated[
        list[str] | None,
        _option("--estimate-column", "FIELD=NAME", "The same, for the estimates alone."),
    ] = None,
    seed: SeedOption = 0,
    run_format: FormatOption = RunFormat.TEXT,
    output: Annotated[
        Path | None, _option("--output -o", "FILE", "Write the run here as JSON.")
    ] = None,
    report: ReportOption = None,
    figures: FiguresOption = None,
) -> None:
    """Score a detector's output against the truth.

    Files in any known format are joined by recording. In psds mode, several estimates without
    scores, or a folder of them, are the operating points of one tool.
    """
    ranges_file = Path(annotated) if annotated and Path(annotated).exists() else None
    # Each field of `Scoring` has a flag of the same name. These need more than Typer's parsing.
    parsed = {
        "mode": mode.lower(),
        "label_map": read_label_map(label_map) if label_map else None,
        "labels": _labels(labels) if labels else None,
        "threshold": None if threshold is None else _threshold(threshold),
        "annotated": None if annotated is None or ranges_file else _time_range(annotated),
    }
    given = context.params | parsed
    scoring = Scoring(**{field.name: given[field.name] for field in fields(Scoring)})
    read = [truth, *estimates, *filter(None, (durations, ranges_file, label_map))]
    if threshold:
        read.append(Path(threshold))
    written = [path for path in (output, save_thresholds, report) if path]
    require_writable(
        output,
        report,
        others=[(save_thresholds, outputs.THRESHOLDS)],
        folders=[figures],
        inputs=read,
    )
    run = score_files(
        truth,
        estimates,
        scoring,
        durations=durations,
        annotated=ranges_file,
        exhaustive=exhaustive,
        columns=parse_column_options(column),
        truth_columns=parse_column_options(truth_column),
        estimate_columns=parse_column_options(estimate_column),
        ignore=[*read, *written],
        seed=seed,
        command=command_line(),
    )
    if output:
        outputs.write(output, json.dumps(run.to_json()).encode(), outputs.REPORT)
    if save_thresholds:
        write_thresholds(run, save_thresholds)
    finish(run, run_format, report, figures)


def _labels(options: list[str]) -> list[str]:
    """Split at commas, but not within double quotes."""
    rows = (
        next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True)) for text in options
    )
    return [label.strip() for row in rows for label in row if label.strip()]


def _threshold(text: str) -> float | dict[str, float]:
    try:
        return parse_number(text)
    except ValueError:
        if not text or not Path(text).exists():
            raise EarbenchError(
                f"--threshold: {text!r} is neither a number nor a file. Try 0.5, or a file that "
                "--save-thresholds wrote."
            ) from None
    return read_thresholds(Path(text))


def _time_range(text: str) -> tuple[float, float]:
    for mark in ("-", "..", ",", ":"):
        with suppress(ValueError):
            start, end = (
                parse_number(time) if (clock := parse_clock(time)) is None else clock
                for time in text.split(mark)
            )
            return start, end
    raise EarbenchError(
        f"--annotated: {text!r} is not a range of time, nor a file. Try 0-60, or 1:00-2:30."
    )
