"""`test`, `demo` and `schema`."""

import json
import os
import sys
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from earbench.cli.shared.measuring import (
    BatchMbOption,
    ClusterOption,
    FiguresOption,
    FormatOption,
    JobsOption,
    ReportOption,
    ResumeOption,
    RunFormat,
    SeedOption,
    ShardOption,
    TargetOption,
    command_line,
    finish,
    require_writable,
    resumable,
)
from earbench.runs import Run
from earbench.support import outputs
from earbench.support.progress import progress_bar

app = typer.Typer()

SuiteArgument = Annotated[Path, typer.Argument(metavar="SUITE", help="The suite file.")]
ToolOption = Annotated[
    list[str] | None, typer.Option("--tool", metavar="NAME", help="Run only this tool. Repeatable.")
]
KeywordOption = Annotated[
    str | None,
    typer.Option(
        "-k", metavar="TEXT", help="Run only cases whose suite, test, file or tool has it."
    ),
]
ConditionOption = Annotated[
    list[str] | None,
    typer.Option(
        "--condition",
        metavar="TEXT",
        help="Also run under this condition or sweep, such as noise:snr_db=20,10,0. Repeatable.",
    ),
]


@app.command("test")
def run_tests(
    suite: SuiteArgument,
    tool: ToolOption = None,
    keyword: KeywordOption = None,
    condition: ConditionOption = None,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="DIR", help="For --json, --csv, --junit and --html."
        ),
    ] = Path(),
    as_json: Annotated[bool, typer.Option("--json", "-j", help="Write the run as JSON.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", "-c", help="Write counts and rates.")] = False,
    as_junit: Annotated[bool, typer.Option("--junit", help="Write JUnit XML.")] = False,
    as_html: Annotated[bool, typer.Option("--html", "-h", help="Write the HTML report.")] = False,
    no_console: Annotated[bool, typer.Option("--no-console", "-q", help="No summary.")] = False,
    run_format: FormatOption = RunFormat.TEXT,
    report: ReportOption = None,
    figures: FiguresOption = None,
    jobs: JobsOption = None,
    sequential: Annotated[bool, typer.Option("--sequential", "-s", help="As --jobs 1.")] = False,
    cache: Annotated[bool, typer.Option("--cache", help="Reuse tools' earlier outputs.")] = False,
    resume: ResumeOption = False,
    last_failed: Annotated[
        bool, typer.Option("--last-failed", help="Run only what failed in the last run.")
    ] = False,
    seed: SeedOption = 0,
    target: TargetOption = None,
    shard: ShardOption = False,
    batch_mb: BatchMbOption = None,
    cluster: ClusterOption = None,
) -> None:
    """Run a suite of recordings through tools, and judge what they heard.

    A suite runs programs, like a Makefile: read one before you run it.
    """
    from earbench.commands.suites.test import run_suite

    wanted = {".json": as_json, ".csv": as_csv, ".xml": as_junit, ".html": as_html}
    suffixes = [suffix for suffix in wanted if wanted[suffix]]
    require_writable(report, folders=[figures, output if suffixes else None])
    with resumable(), progress_bar(enabled=not no_console) as progress:
        run = run_suite(
            suite,
            tools=tool or (),
            keyword=keyword,
            conditions=condition or (),
            jobs=1 if sequential else jobs,
            cache=cache,
            resume=resume,
            last_failed=last_failed,
            seed=seed,
            targets=target or (),
            shard=shard,
            batch_mb=batch_mb,
            cluster=cluster,
            command=command_line(),
            progress=progress,
        )
    is_silent = no_console and run_format == RunFormat.TEXT
    files = _result_files(run, suite, output, suffixes)
    finish(run, None if is_silent else run_format, report, figures, files=files)


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("earbench-demo"),
    run_format: FormatOption = RunFormat.TEXT,
    report: ReportOption = None,
    figures: FiguresOption = None,
    seed: SeedOption = 0,
) -> None:
    """Write a small soundscape with labels and a suite, and test two detectors on it."""
    from earbench.commands.suites.demo.run import write_demo
    from earbench.commands.suites.test import run_suite

    report = report or folder / "report.html"
    require_writable(report, folders=[figures])
    suite = write_demo(folder, seed=seed)
    with progress_bar() as progress:
        run = run_suite(suite, progress=progress)
    stream = sys.stdout if run_format == RunFormat.TEXT else sys.stderr
    print(
        f"Wrote recordings, labels and a suite to edit. Running: earbench test {suite}\n",
        file=stream,
    )
    finish(run, run_format, report, figures)


@app.command()
def schema() -> None:
    """Print the JSON Schema of suite files, for editors."""
    from earbench.suite import json_schema

    print(json.dumps(json_schema(), indent=2))


def _result_files(run: Run, suite: Path, folder: Path, suffixes: list[str]) -> list[Path]:
    """Name files as Egret does. A name is claimed at once, as another run may want it too."""
    moment = datetime.fromisoformat(run.started).astimezone()
    for attempt in count(1) if suffixes else ():
        stem = f"{moment:%Y%m%d-%H%M%S}{f'-{attempt}' * (attempt > 1)}_{suite.stem}_results"
        paths = [folder / f"{stem}{suffix}" for suffix in suffixes]
        try:
            if not any(map(os.path.lexists, paths)):
                outputs.claim(paths[0])
                return paths
        except FileExistsError:
            continue
    return []
