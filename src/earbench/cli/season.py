"""`earbench detect`, `review` and `calibrate`: from unlabelled recordings to thresholds."""

import sys
import webbrowser
from pathlib import Path
from threading import Thread
from typing import Annotated, Any

import typer

from earbench.cli.shared.flags import (
    BY,
    CLUSTER,
    JOBS,
    METADATA,
    PLACEMENT,
    RESUME,
    SEED,
    keyword_flags,
    option,
)
from earbench.cli.shared.measuring import RunFormat, View, measure
from earbench.cli.shared.messages import say, warn
from earbench.cli.shared.settings import SettingsOption, read_settings
from earbench.commands.calibrate.run import calibrate as run_calibrate
from earbench.commands.review.run import ReviewOptions, open_review
from earbench.commands.suites.detect import run_detect
from earbench.formats.fields.columns import parse_column_options, split_column_options
from earbench.report.words import plural
from earbench.support import outputs

app = typer.Typer()

_PRECISION = option(
    "--precision P", "The share of kept detections that must be right.  [default: 0.9]"
)
_PROBABILITY = option(
    "--probability P",
    "Instead of --precision, the chance of being right that each kept detection must have. "
    "This keeps fewer.",
)
_Columns = Annotated[
    list[str] | None, option("--column FIELD=NAME", "Name a column that is not recognised.")
]


@app.command()
@keyword_flags(
    run_detect,
    tool=option(
        "--tool NAME",
        "The detector: birdnet, batdetect2, silero, energy, a Python function as "
        "FILE.py:function, or a tool of a suite as FILE.yml[:NAME].",
    ),
    output_format=option(
        "--output-format FORMAT",
        "csv, jsonl, raven, or audacity, which fills a folder with a file for each recording.  "
        "[default: by the ending .csv, .jsonl, or .txt for Raven]",
    ),
    metadata=METADATA,
    jobs=JOBS,
    cache=option("--cache", "Reuse the tool's earlier outputs."),
    resume=RESUME,
    seed=SEED,
    **PLACEMENT,
    cluster=CLUSTER,
)
def detect(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="The recordings.")],
    *,
    output: Annotated[Path, option("--output -o FILE", "The table to write.")] = Path(
        "detections.csv"
    ),
    settings: SettingsOption = None,
    view: View,
    **flags: Any,
) -> None:
    """Run a detector over recordings that have no labels, and write one table of detections.

    The table's `file` column has each recording's path within the folder. A recording that cannot
    be read, or on which the tool fails, is named and left out, and the exit code says so. If all of
    them fail, nothing is written.

    A Python tool that has a parameter called `metadata` gets its recording's row of --metadata.
    """
    view.require_writable()
    run = measure(run_detect, folder, output=output, config=read_settings(settings), **flags)
    if len(run.cases.where(status="error")) < len(run.cases):
        stream = sys.stdout if view.run_format == RunFormat.TEXT else sys.stderr
        print(f"Wrote {output}", file=stream)
    view.finish(run)


@app.command()
@keyword_flags(
    ReviewOptions,
    audio=option("--audio FOLDER", "The recordings. A run knows where they are."),
    verdicts=option("--verdicts --output -o FILE", "Where the verdicts are kept."),
    per_label=option(
        "--per-label N",
        "How many of each label to draw.  [default: 100 detections, or all mistakes]",
        min=1,
    ),
    precision=_PRECISION,
    probability=_PROBABILITY,
    tool=option("--tool NAME", "The tool to review, if the run has several."),
    listener=option("--listener NAME", "Who is listening, for the file of verdicts."),
    seed=SEED,
)
def review(
    source: Annotated[
        str,
        typer.Argument(
            metavar="DETECTIONS|RUN", help="A table or a folder of detections, or a run."
        ),
    ] = "last",
    *,
    column: _Columns = None,
    hide_scores: Annotated[
        bool, option("--hide-scores", "Start with the scores and the curve hidden.")
    ] = False,
    port: Annotated[
        int, option("--port N", "The port to listen on.  [default: any free one]", min=0, max=65535)
    ] = 0,
    browser: Annotated[
        bool,
        option(
            "--browser/--no-browser", "Open the page in a browser, if the output is a terminal."
        ),
    ] = True,
    **flags: Any,
) -> None:
    """Judge a sample of each label's detections by ear, or a labelled run's mistakes.

    This prints the address of a page, which plays one detection at a time. Each verdict is saved at
    once, and the same command goes on where you stopped. The server listens only on 127.0.0.1,
    checks the Host header, and needs the token in that address. It serves only clips of the
    detections in the sample. To listen from another machine, use --port and `ssh -L`.
    """
    from earbench.review.server import serve

    def announce(address: str) -> None:
        print(address, flush=True)
        say(f"Open that address. Each verdict is saved in {options.verdicts}. Ctrl-C ends.")
        if browser and sys.stdout.isatty():
            Thread(target=webbrowser.open, args=[address], daemon=True).start()

    options = ReviewOptions(source, columns=parse_column_options(column), **flags)
    with open_review(options, warn) as session:
        serve(session, port, announce, hide_scores=hide_scores)
        count = len(session.verdicts.rows())
        if not count:
            say("\nNo verdicts were given.")
            return
        step = f"Next: earbench calibrate {options.verdicts}"
        if not session.rule:
            step = "Tables with corrections have copies beside them, named *.corrected.*."
        say(f"\n{options.verdicts} has {plural(count, 'verdict')}. {step}")


@app.command()
@keyword_flags(
    run_calibrate,
    precision=_PRECISION,
    probability=_PROBABILITY,
    detections=option(
        "--detections TABLE",
        "All detections, as a table or a folder. Give it if the verdicts are not from `review`.",
    ),
    min_verdicts=option("--min-verdicts N", "A label with fewer verdicts keeps nothing."),
    save_thresholds=option("--save-thresholds FILE", "Write each label's threshold here."),
    by=BY,
    metadata=METADATA,
    audio=option("--audio FOLDER", "The recordings, for the times in their headers."),
    seed=SEED,
)
def calibrate(
    verdicts: Annotated[
        list[Path],
        typer.Argument(metavar="VERDICTS", help="Tables, or folders with Positive and Negative."),
    ],
    *,
    column: _Columns = None,
    view: View,
    **flags: Any,
) -> None:
    """Turn verdicts into a threshold for each label.

    The verdicts may be those of `review`, any table with a `Valid` column of 1 and 0 or yes and no,
    or the folders of BirdNET-Analyzer's review, such as `segments/Wood Thrush/Positive`. Name
    another column of verdicts with `--column verdict=NAME`. Several sources are joined: a detection
    counts once, and as unsure if the listeners disagree. Unsure verdicts are left out of the
    estimates.
    """
    inputs = [*verdicts, *filter(None, map(flags.get, ("detections", "metadata")))]
    view.require_writable((flags.get("save_thresholds"), outputs.THRESHOLDS), inputs=inputs)
    columns = split_column_options(column)
    view.finish(measure(run_calibrate, verdicts, counted=None, columns=columns, **flags))
