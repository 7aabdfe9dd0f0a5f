"""`earbench score`."""

import csv
import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from earbench.cli.shared.flags import AUDIO, BY, METADATA, SEED, NoRepeats, keyword_flags, option
from earbench.cli.shared.measuring import View, command_line
from earbench.commands.score.modes import OTHER_MODES, refuse_flags, scorer_of
from earbench.commands.score.run import score as score_files
from earbench.errors import EarbenchError, suggest
from earbench.formats.fields.columns import parse_column_options
from earbench.formats.tables.numbers import parse_clock, parse_number
from earbench.runs import Run
from earbench.scoring import MODES, Scoring
from earbench.support import outputs
from earbench.tasks.detection.scoring_files import read_label_map, read_threshold, write_thresholds

app = typer.Typer()

_ALL_MODES = (*MODES, *OTHER_MODES)
_DURATIONS = option(
    "--durations PATH",
    "The recordings' lengths, for psds and false alarms per hour: a table of names and seconds, "
    "or the folder of the recordings.",
)
_ANNOTATED = option(
    "--annotated --uem START-END|FILE",
    "Only this range was labelled, or the ranges that a table or a UEM lists.",
)
_COLUMN = option(
    "--column --columns FIELD=NAME", "Name a column that is not recognised, on both sides."
)


@app.command(cls=NoRepeats)
@keyword_flags(
    Scoring,
    mode=option(
        "--mode MODE",
        f"What counts as a match: {', '.join(_ALL_MODES)}. An option below that begins with "
        "the names of modes is only for those.  [default: overlap]",
    ),
    min_overlap=option(
        "--min-overlap SECONDS", "overlap, segment: the least shared time.  [default: any]"
    ),
    reach=option(
        "--reach SECONDS",
        "overlap: detected time further than this from the truth is false.  [default: 5]",
    ),
    iou=option("--iou X", "overlap: pair one to one, by intersection over union."),
    boxes=option("--boxes", "overlap: take --iou of time-frequency boxes."),
    collar=option(
        "--collar SECONDS",
        "event, onset, diarization: how far off a time may be.  [default: 0.2, 0.05, 0]",
    ),
    length_fraction=option(
        "--length-fraction X",
        "event: an end may be off by this share of the true length.  [default: 0.5]",
    ),
    onset_only=option("--onset-only", "event: ignore the ends."),
    resolution=option("--resolution SECONDS", "segment: a segment's length.  [default: 1]"),
    dtc=option("--dtc X", "psds: share of a detection that must be true.  [default: 0.5]"),
    gtc=option("--gtc X", "psds: share of a true event to be detected.  [default: 0.5]"),
    cttc=option("--cttc X", "psds: share that makes a cross-trigger.  [default: 0.3]"),
    alpha_ct=option("--alpha-ct X", "psds: the cost of cross-triggers.  [default: 0]"),
    alpha_st=option("--alpha-st X", "psds: the cost of uneven labels.  [default: 0]"),
    max_efpr=option("--max-efpr X", "psds: the most false alarms per hour.  [default: 100]"),
    merge_overlaps=option("--merge-overlaps", "psds: first merge events of one label that meet."),
    top=option(
        "--top K",
        "clip: the K best labels are the answer.  [default: 1, or all that reach --threshold]",
    ),
    collapse=option(
        "--collapse",
        "Turn all labels into one, called `any`. Lists of misses still show each event's own.",
    ),
    merge_gap=option(
        "--merge-gap SECONDS",
        "Join detections of one label that are at most this far apart. They keep their best "
        "score. The curves are then scored anew at up to 200 thresholds, and at as few as 10 "
        "for the largest inputs.",
    ),
    shots=option(
        "--shots N",
        "Leave out each recording's first N true events, which a few-shot tool was given as "
        "examples, and any other truth that has ended by then. Detections there are false "
        "alarms, as in the DCASE challenge.",
    ),
    legacy=option(
        "--legacy",
        "As sed_eval does, leave a label that is never detected out of the macro precision "
        "and F1, and one that is never true out of the macro recall and F1.",
    ),
)
def score(
    truth: Annotated[Path, typer.Argument(metavar="TRUTH", help="Labels: a file or a folder.")],
    estimates: Annotated[
        list[Path],
        typer.Argument(metavar="ESTIMATE", help="Detections: a file or a folder for each tool."),
    ],
    *,
    durations: Annotated[Path | None, _DURATIONS] = None,
    label_map: Annotated[
        Path | None,
        option(
            "--label-map FILE",
            "Rename labels on both sides, once. Each row has an old and a new name.",
        ),
    ] = None,
    labels: Annotated[
        list[str] | None,
        option(
            "--labels A,B",
            "Score only these labels, named as before or after --label-map. May be repeated. "
            "Put a label that has a comma in double quotes. Events without a label are called "
            "(unlabelled), and a warning says if they are left out. With --collapse, "
            "unlabelled detections are always kept.",
        ),
    ] = None,
    threshold: Annotated[
        str | None,
        option(
            "--threshold X|FILE",
            "Keep the detections that score at least this. A file has a threshold for each "
            "label. Detections without a score or a listed threshold are kept.",
        ),
    ] = None,
    save_thresholds: Annotated[
        Path | None,
        option("--save-thresholds FILE", "Write the threshold with each label's best F1 here."),
    ] = None,
    annotated: Annotated[str | None, _ANNOTATED] = None,
    exhaustive: Annotated[
        bool | None,
        option("--exhaustive/--no-exhaustive", "State whether every sound was labelled."),
    ] = None,
    column: Annotated[list[str] | None, _COLUMN] = None,
    truth_column: Annotated[
        list[str] | None, option("--truth-column FIELD=NAME", "Like --column, for the truth alone.")
    ] = None,
    estimate_column: Annotated[
        list[str] | None,
        option("--estimate-column FIELD=NAME", "Like --column, for the estimates alone."),
    ] = None,
    normalize: Annotated[
        str | None, option("--normalize HOW", "text: basic, english or none.  [default: basic]")
    ] = None,
    intervals_by: Annotated[
        str | None, option("--intervals-by UNIT", "text: recording or speaker.  [default: speaker]")
    ] = None,
    audio: Annotated[Path | None, AUDIO] = None,
    by: Annotated[list[str] | None, BY] = None,
    metadata: Annotated[Path | None, METADATA] = None,
    seed: Annotated[int, SEED] = 0,
    output: Annotated[
        Path | None, option("--output -o FILE", "Write the run here as JSON.")
    ] = None,
    view: View,
    **rules: Any,
) -> None:
    """Score the output of a detector, recogniser, diarizer or identifier against the truth.

    Files in any known format are joined by recording. In psds mode, several estimates without
    scores, or a folder of them, are the operating points of one tool. An option of another mode is
    an error, and so is a repeat of an option that takes one value.
    """
    mode = rules.pop("mode").lower()
    if mode not in _ALL_MODES:
        raise EarbenchError(f"There is no mode {mode!r}. {suggest(mode, _ALL_MODES)}")
    # The flags that no mode of detections has.
    special: dict[str, Any] = {"normalize": normalize, "intervals_by": intervals_by}
    if mode in OTHER_MODES:
        flags = rules | special | {"audio": audio, "by": by, "metadata": metadata}
        flags |= {"durations": durations, "label_map": label_map, "labels": labels}
        flags |= {"threshold": threshold, "save_thresholds": save_thresholds}
        flags |= {"annotated": annotated, "exhaustive": exhaustive, "column": column}
        flags |= {"truth_column": truth_column, "estimate_column": estimate_column}
        given = {
            name: value for name, value in flags.items() if value is not None and value is not False
        }
        scorer = scorer_of(mode, given)
        named = [Path(value) for value in given.values() if isinstance(value, str | Path)]
        view.require_writable((output, outputs.REPORT), inputs=[truth, *estimates, *named])
        _finish(scorer(truth, estimates, seed=seed, command=command_line(), **given), output, view)
    refuse_flags(mode, [name for name, value in special.items() if value is not None])
    ranges_file = Path(annotated) if annotated and Path(annotated).exists() else None
    scoring = Scoring(
        mode=mode,
        label_map=read_label_map(label_map) if label_map else None,
        labels=_labels(labels) if labels else None,
        threshold=None if threshold is None else read_threshold(threshold),
        annotated=None if annotated is None or ranges_file else _time_range(annotated),
        **rules,
    )
    read = [truth, *estimates, *filter(None, (durations, ranges_file, label_map, metadata))]
    if threshold:
        read.append(Path(threshold))
    written = [path for path in (output, save_thresholds, view.report) if path]
    view.require_writable(
        (output, outputs.REPORT), (save_thresholds, outputs.THRESHOLDS), inputs=read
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
        audio=audio,
        by=by or (),
        metadata=metadata,
        ignore=[*read, *written],
        seed=seed,
        command=command_line(),
    )
    if save_thresholds:
        write_thresholds(run, save_thresholds)
    _finish(run, output, view)


def _finish(run: Run, output: Path | None, view: View) -> NoReturn:
    if output:
        outputs.write(output, json.dumps(run.to_json()).encode(), outputs.REPORT)
    view.finish(run)


def _labels(options: list[str]) -> list[str]:
    """Split at commas, but not within double quotes."""
    rows = (
        next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True)) for text in options
    )
    return [label.strip() for row in rows for label in row if label.strip()]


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
