"""`robustness`, `scale` and `bench`."""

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
from earbench.cli.suites import KeywordOption, SuiteArgument, ToolOption
from earbench.support.progress import progress_bar

app = typer.Typer()

MusicArgument = Annotated[
    Path, typer.Argument(metavar="MUSIC", help="A folder of recordings, or a .txt list of them.")
]
IdentifierOption = Annotated[
    list[str] | None,
    typer.Option(
        "--tool",
        metavar="NAME...",
        help="fingerprint, olaf, audfprint, FILE.yml or FILE.yml:NAME.  [default: fingerprint]",
    ),
]
LeaksOption = Annotated[
    bool, typer.Option("--leaks", help="Also find leaked memory, with valgrind or tracemalloc.")
]
# `--tool a b` leaves `b` over.
_TAKES_MORE_TOOLS = {"allow_extra_args": True}


def _tools(context: typer.Context, named: list[str] | None) -> list[str]:
    if context.args and not named:
        context.fail(f"Got an extra argument, {context.args[0]!r}. Give one folder of music.")
    return [*named, *context.args] if named else ["fingerprint"]


@app.command(context_settings=_TAKES_MORE_TOOLS)
def robustness(
    context: typer.Context,
    music: MusicArgument,
    tool: IdentifierOption = None,
    positives: Annotated[
        int | None, typer.Option(min=1, help="Tracks stored and queried.  [default: 100]")
    ] = None,
    negatives: Annotated[
        int | None, typer.Option(min=0, help="Tracks only queried.  [default: 100]")
    ] = None,
    distractors: Annotated[
        int | None, typer.Option(min=0, help="Tracks only stored.  [default: 100]")
    ] = None,
    queries_per_track: Annotated[int, typer.Option(min=1, help="Excerpts of each track.")] = 1,
    query_seconds: Annotated[float, typer.Option(help="The length of an excerpt.")] = 10.0,
    condition: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEXT",
            help="A condition or sweep, besides clean. Repeatable.  "
            "[default: flanger, bandpass, chorus, echo]",
        ),
    ] = None,
    seed: SeedOption = 0,
    resume: ResumeOption = False,
    jobs: JobsOption = None,
    target: TargetOption = None,
    shard: ShardOption = False,
    batch_mb: BatchMbOption = None,
    cluster: ClusterOption = None,
    run_format: FormatOption = RunFormat.TEXT,
    report: ReportOption = None,
    figures: FiguresOption = None,
) -> None:
    """Measure how well identifiers recognise degraded excerpts, and reject unknown ones.

    Each tool gets a private, empty index.
    """
    from earbench.commands.identifiers.robustness.run import CONDITIONS, run_robustness

    require_writable(report, folders=[figures])
    with resumable(), progress_bar() as progress:
        run = run_robustness(
            music,
            tools=_tools(context, tool),
            positives=positives,
            negatives=negatives,
            distractors=distractors,
            queries_per_track=queries_per_track,
            query_seconds=query_seconds,
            conditions=condition or CONDITIONS,
            seed=seed,
            resume=resume,
            jobs=jobs,
            targets=target or (),
            shard=shard,
            batch_mb=batch_mb,
            cluster=cluster,
            command=command_line(),
            progress=progress,
        )
    finish(run, run_format, report, figures)


@app.command(context_settings=_TAKES_MORE_TOOLS)
def scale(
    context: typer.Context,
    music: MusicArgument,
    tool: IdentifierOption = None,
    start: Annotated[
        int | None, typer.Option(min=1, help="The first size, in files.  [default: 64, or less]")
    ] = None,
    every: Annotated[
        int | None, typer.Option(min=1, help="Add this many files a step, instead of doubling.")
    ] = None,
    most: Annotated[int | None, typer.Option("--max", min=1, help="The largest size.")] = None,
    queries: Annotated[int, typer.Option(min=1, help="Queries timed at each size.")] = 10,
    leaks: LeaksOption = False,
    seed: SeedOption = 0,
    target: TargetOption = None,
    shard: ShardOption = False,
    batch_mb: BatchMbOption = None,
    run_format: FormatOption = RunFormat.TEXT,
    report: ReportOption = None,
    figures: FiguresOption = None,
) -> None:
    """Measure how identifiers' time, memory and index grow with what they store.

    Each tool gets a private, empty index.
    """
    from earbench.commands.identifiers.scale.run import run_scale

    require_writable(report, folders=[figures])
    with progress_bar() as progress:
        run = run_scale(
            music,
            tools=_tools(context, tool),
            start=start,
            every=every,
            most=most,
            queries=queries,
            leaks=leaks,
            seed=seed,
            targets=target or (),
            shard=shard,
            batch_mb=batch_mb,
            command=command_line(),
            progress=progress,
        )
    finish(run, run_format, report, figures)


@app.command()
def bench(
    suite: SuiteArgument,
    tool: ToolOption = None,
    keyword: KeywordOption = None,
    repeat: Annotated[int, typer.Option(min=1, help="Timed rounds.")] = 10,
    warmup: Annotated[
        int, typer.Option("--warmup", "--warm-up", min=0, help="Rounds that are not counted.")
    ] = 1,
    leaks: LeaksOption = False,
    seed: SeedOption = 0,
    target: TargetOption = None,
    shard: ShardOption = False,
    batch_mb: BatchMbOption = None,
    run_format: FormatOption = RunFormat.TEXT,
    report: ReportOption = None,
    figures: FiguresOption = None,
) -> None:
    """Time a suite's tools and measure their memory, one at a time and in turns.

    A suite runs programs, like a Makefile: read one before you run it.
    """
    from earbench.commands.suites.bench.run import run_bench

    require_writable(report, folders=[figures])
    with progress_bar() as progress:
        run = run_bench(
            suite,
            tools=tool or (),
            keyword=keyword,
            repeat=repeat,
            warmup=warmup,
            leaks=leaks,
            seed=seed,
            targets=target or (),
            shard=shard,
            batch_mb=batch_mb,
            command=command_line(),
            progress=progress,
        )
    finish(run, run_format, report, figures)
