"""`test`, `watch`, `bench`, `demo`, `init` and `schema`: commands about suites."""

import json
import shlex
import sys
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from earbench.cli.shared.against import AgainstFlags, finish_against
from earbench.cli.shared.flags import (
    BY,
    CLUSTER,
    CONDITION,
    JOBS,
    LEAKS,
    METADATA,
    PLACEMENT,
    RESUME,
    SEED,
    SELECTION,
    NoRepeats,
    keyword_flags,
    option,
)
from earbench.cli.shared.measuring import (
    ReportOption,
    RunFormat,
    View,
    measure,
    print_run,
    write_outputs,
)
from earbench.cli.shared.messages import say, warn
from earbench.commands.suites.bench.options import BenchOptions
from earbench.commands.suites.demo.run import run_demo
from earbench.commands.suites.result_files import claim_result_files
from earbench.commands.suites.test import RunSuiteOptions, run_suite
from earbench.errors import EarbenchError
from earbench.report import format_of
from earbench.report.words import plural, printable
from earbench.suite import json_schema
from earbench.support.progress import progress_bar
from earbench.support.secrets.masker import KNOWN

app = typer.Typer()

_SHOWN_WARNINGS = 10
_RESULT_FILES = (
    "--json, --csv, --junit and --html each write a file called DATE-TIME_SUITE_results, with "
    "its own ending. With --against, these hold the run of today's tools, and --format and "
    "--report give the comparison.\n\n"
    "The CSV file has Egret's row for each suite, tool and type (Events or Segments). Segments "
    "counts each claim about a whole recording, and each expected label that was heard at "
    "all. For a synthesizer, the file has a row for each measurement instead.\n\n"
    "The JUnit file has a testcase for each case, and one more for each requirement that is "
    "not met. Cases that would share a name end with the start of their id."
)

SuiteArgument = Annotated[Path, typer.Argument(metavar="SUITE", help="The suite file.")]


@app.command("test", epilog=_RESULT_FILES)
@keyword_flags(
    run_suite,
    **SELECTION,
    conditions=CONDITION,
    by=BY,
    metadata=METADATA,
    jobs=JOBS,
    cache=option(
        "--cache", "Reuse a tool's earlier output while nothing that it depends on has changed."
    ),
    resume=RESUME,
    last_failed=option(
        "--last-failed",
        "Run only the cases that failed or broke when they last ran, or all if none did. "
        "`require` is not checked on such a sample.",
    ),
    update_references=option(
        "--update-references", "First write the golden files that are missing or have changed."
    ),
    seed=SEED,
    **PLACEMENT,
    cluster=CLUSTER,
)
def run_tests(
    suite: SuiteArgument,
    *,
    sequential: Annotated[bool, option("--sequential -s", "Run one case at a time.")] = False,
    output: Annotated[
        Path, option("--output -o DIR", "The folder for --json, --csv, --junit and --html.")
    ] = Path(),
    as_json: Annotated[bool, option("--json -j", "Write the run as JSON.")] = False,
    as_csv: Annotated[bool, option("--csv -c", "Write counts and rates as CSV.")] = False,
    as_junit: Annotated[bool, option("--junit", "Write JUnit XML.")] = False,
    as_html: Annotated[bool, option("--html -h", "Write the HTML report.")] = False,
    no_console: Annotated[bool, option("--no-console -q", "Print no summary.")] = False,
    baseline: AgainstFlags,
    view: View,
    **keywords: Any,
) -> None:
    """Run a suite of recordings through tools, and judge their results.

    It prints each case's verdict and each tool's figures, and saves the run. A suite runs
    programs, like a Makefile: read one before you run it.
    """
    wanted = {".json": as_json, ".csv": as_csv, ".xml": as_junit, ".html": as_html}
    suffixes = [suffix for suffix in wanted if wanted[suffix]]
    if sequential:
        keywords["jobs"] = 1
    view.require_writable(folder=output if suffixes else None)
    counted = None if no_console else "Cases"
    if baseline.against is not None:
        from earbench.commands.suites.commits.against import run_against

        against = partial(run_against, reference=baseline.against, gate=baseline.gate)
        result = measure(
            lambda **x: against(RunSuiteOptions(suite, **x, **keywords)), counted=counted
        )
        files = claim_result_files(result.run, suite, output, suffixes) if suffixes else []
        write_outputs(result.run, [(x, format_of(x)) for x in files], None, quietly=True)
        finish_against(result, view, summary=not no_console)
    run = measure(run_suite, suite, counted=counted, **keywords)
    files = claim_result_files(run, suite, output, suffixes) if suffixes else []
    view.finish(run, files, summary=not no_console)


@app.command()
@keyword_flags(run_suite, **SELECTION, conditions=CONDITION, jobs=JOBS, seed=SEED)
def watch(
    suite: SuiteArgument,
    *,
    poll: Annotated[
        bool, option("--poll -p", "Look for changes at intervals, as network drives need.")
    ] = False,
    report: ReportOption = None,
    **keywords: Any,
) -> None:
    """Run a suite, then run the affected cases again whenever its files change."""
    from earbench.commands.suites.watch import watch_suite

    View(report=report).require_writable()
    files = [(report, format_of(report))] if report else []
    for outcome in watch_suite(suite, poll=poll, **keywords):
        if isinstance(outcome, EarbenchError):
            say(f"Error: {printable(KNOWN.message(str(outcome)))}")
            done = "Nothing ran."
        else:
            print_run(outcome, RunFormat.TEXT)
            write_outputs(outcome, files, None, quietly=False)
            fresh = sum(not case.cached for case in outcome.cases)
            done = f"Ran {fresh:,} of {plural(len(outcome.cases), 'case')}."
        print(f"{datetime.now():%H:%M:%S} {done} Watching for changes; Ctrl-C ends.\n", flush=True)


@app.command()
@keyword_flags(
    BenchOptions,
    **SELECTION,
    repeat=option("--repeat N", "Timed rounds.", min=1),
    warmup=option("--warmup --warm-up N", "Rounds that are not counted.", min=0),
    leaks=LEAKS,
    seed=SEED,
    **PLACEMENT,
)
def bench(suite: SuiteArgument, *, baseline: AgainstFlags, view: View, **keywords: Any) -> None:
    """Time a suite's tools and measure their memory, one at a time and in turns.

    A suite runs programs, like a Makefile: read one before you run it.
    """
    from earbench.commands.suites.bench.run import run_bench

    view.require_writable()
    if baseline.against is not None:
        from earbench.commands.suites.commits.against import bench_against

        against = partial(bench_against, reference=baseline.against, gate=baseline.gate)
        finish_against(measure(lambda **x: against(BenchOptions(suite, **x, **keywords))), view)
    view.finish(measure(run_bench, suite, **keywords))


@app.command()
@keyword_flags(run_demo, seed=SEED)
def demo(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to write.")] = Path(
        "earbench-demo"
    ),
    *,
    view: View,
    **keywords: Any,
) -> None:
    """Write a small soundscape with labels and a suite, and test two detectors on it."""
    view = replace(view, report=view.report or folder / "report.html")
    view.require_writable()
    with progress_bar() as progress:
        suite, run = run_demo(folder, progress=progress, **keywords)
    print(
        f"Wrote recordings, labels and a suite to edit. Running: earbench test {suite}\n",
        file=sys.stdout if view.run_format == RunFormat.TEXT else sys.stderr,
    )
    view.finish(run)


@app.command(cls=NoRepeats)
def init(
    folder: Annotated[Path, typer.Argument(help="Recordings and their label files.")] = Path(),
    output: Annotated[Path | None, option("--output -o FILE", "Default: FOLDER/suite.yml.")] = None,
) -> None:
    """Write a suite for a folder of recordings and labels. Nothing is overwritten.

    It also writes a schema for editors. The suite runs the built-in energy detector, which gives no
    labels, so it is scored with `collapse: true`.

    Label files with their recordings become `include_tests`, in a suite each for ranges, onsets and
    whole recordings. Recordings without labels become tests in which a tool only has to run. Files
    in a known detector's format, or with fractional scores, become a `results:` tool, which is
    commented out unless it covers every labelled recording. A file that is unreadable or ambiguous,
    lacks its audio, or labels a recording twice gets a warning, and a comment at the suite's end.
    """
    from earbench.commands.suites.init.run import init_suite

    suite = init_suite(folder, output=output)
    for reason in suite.left_out[:_SHOWN_WARNINGS]:
        warn(f"left out {reason}")
    if (more := len(suite.left_out) - _SHOWN_WARNINGS) > 0:
        warn(f"{more:,} more are listed at the end of the suite.")
    print(f"Recordings:    {suite.recordings:,} ({suite.labelled_recordings:,} labelled)")
    print(f"Label files:   {suite.label_files:,}")
    print(f"Tools:         {', '.join(['baseline', *suite.saved_results])}")
    print(f"Wrote {suite.path}, and {suite.schema.name} for your editor. Next:")
    print(f"  earbench test {shlex.quote(str(suite.path))}")


@app.command()
def schema() -> None:
    """Print the JSON Schema of suite files, for editors."""
    print(json.dumps(json_schema(), indent=2))
