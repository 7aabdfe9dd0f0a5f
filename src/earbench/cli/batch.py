"""`batch`."""

from pathlib import Path
from typing import Annotated

import typer

from earbench.cli.shared.measuring import (
    BatchMbOption,
    FiguresOption,
    FormatOption,
    ReportOption,
    RunFormat,
    SeedOption,
    ShardOption,
    TargetOption,
    command_line,
    finish,
    require_writable,
    resumable,
)
from earbench.support.progress import progress_bar

app = typer.Typer()


@app.command()
def batch(
    context: typer.Context,
    spec: Annotated[
        Path | None, typer.Argument(metavar="SPEC", help="FAI-PEP's JSON: a model, or a list.")
    ] = None,
    benchmark_file: Annotated[
        Path | None,
        typer.Option(
            "-b", "--benchmark_file", "--benchmark-file", metavar="SPEC", help="The same."
        ),
    ] = None,
    target: TargetOption = None,
    shard: ShardOption = False,
    platforms: Annotated[
        str | None,
        typer.Option(
            "--platforms",
            "--platform",
            metavar="LIST",
            help="Without --target: android for every adb device, or host.",
        ),
    ] = None,
    string_map: Annotated[
        str | None,
        typer.Option(
            "--string_map", "--string-map", metavar="JSON", help="Values for placeholders."
        ),
    ] = None,
    program: Annotated[
        str | None, typer.Option(metavar="PATH", help="What {program} is. It is sent once.")
    ] = None,
    host_program: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=PATH", help="What {NAME} is on this machine. Repeatable."),
    ] = None,
    model_cache: Annotated[
        Path | None,
        typer.Option(
            "--model_cache",
            "--model-cache",
            metavar="DIR",
            help="Holds model files, downloaded or copied there.  [default: .earbench/models]",
        ),
    ] = None,
    root_model_dir: Annotated[
        Path | None,
        typer.Option(
            "--root_model_dir", "--root-model-dir", metavar="DIR", help="Holds the // locations."
        ),
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="The limit of each command.")
    ] = 300,
    batch_mb: BatchMbOption = None,
    overlap: Annotated[
        bool | None,
        typer.Option(
            "--overlap/--no-overlap",
            help="Prepare a batch while another runs.  [default: only with built-in steps]",
            show_default=False,
        ),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the last whole batch.")
    ] = False,
    seed: SeedOption = 0,
    run_format: FormatOption = RunFormat.TEXT,
    report: ReportOption = None,
    figures: FiguresOption = None,
) -> None:
    """Run a FAI-PEP spec in mini-batches, on this machine or on devices.

    A spec runs programs, like a Makefile: read one before you run it.
    """
    from earbench.commands.batch import run_batch
    from earbench.commands.batch.spec.json_files import parse_json

    chosen = spec or benchmark_file
    if not chosen or (spec and benchmark_file):
        context.fail("Give one spec: earbench batch SPEC, or earbench batch -b SPEC.")
    programs = {}
    for pair in host_program or ():
        name, _, path = pair.partition("=")
        if not name or not path or name in programs:
            context.fail(f"--host-program: write NAME=PATH, once for each name, not {pair!r}.")
        programs[name] = path
    require_writable(report, folders=[figures])
    with resumable(), progress_bar("Batches") as progress:
        run = run_batch(
            chosen,
            targets=target or (),
            shard=shard,
            platforms=platforms,
            string_map=parse_json(string_map, "--string_map") if string_map else None,
            program=program,
            host_programs=programs,
            model_cache=model_cache,
            root_model_dir=root_model_dir,
            timeout_s=timeout,
            batch_mb=batch_mb,
            overlap=overlap,
            resume=resume,
            seed=seed,
            command=command_line(),
            progress=progress,
        )
    finish(run, run_format, report, figures)
