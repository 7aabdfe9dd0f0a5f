"""`watch`."""

import sys
from datetime import datetime
from typing import Annotated

import typer

from earbench.cli.shared.measuring import (
    JobsOption,
    ReportOption,
    RunFormat,
    SeedOption,
    print_run,
    require_writable,
    write_outputs,
)
from earbench.cli.suites import ConditionOption, KeywordOption, SuiteArgument, ToolOption
from earbench.errors import EarbenchError
from earbench.report import format_of
from earbench.report.words import plural, printable
from earbench.support.secrets.masker import KNOWN

app = typer.Typer()


@app.command()
def watch(
    suite: SuiteArgument,
    tool: ToolOption = None,
    keyword: KeywordOption = None,
    condition: ConditionOption = None,
    jobs: JobsOption = None,
    report: ReportOption = None,
    poll: Annotated[bool, typer.Option("--poll", "-p", help="For network drives.")] = False,
    seed: SeedOption = 0,
) -> None:
    """Run a suite, then run the affected cases again whenever its files change."""
    from earbench.commands.suites.watch import watch_suite

    require_writable(report)
    outcomes = watch_suite(
        suite,
        tools=tool or (),
        keyword=keyword,
        conditions=condition or (),
        jobs=jobs,
        poll=poll,
        seed=seed,
    )
    for outcome in outcomes:
        if isinstance(outcome, EarbenchError):
            print(f"Error: {printable(KNOWN.message(str(outcome)))}", file=sys.stderr)
            done = "Nothing ran."
        else:
            print_run(outcome, RunFormat.TEXT)
            write_outputs(
                outcome, [(report, format_of(report))] if report else [], None, quietly=False
            )
            fresh = sum(not case.cached for case in outcome.cases)
            done = f"Ran {fresh:,} of {plural(len(outcome.cases), 'case')}."
        print(f"{datetime.now():%H:%M:%S} {done} Watching for changes; Ctrl-C ends.\n", flush=True)
