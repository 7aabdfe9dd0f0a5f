"""`earbench batch`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from earbench.cli.shared.flags import PLACEMENT, SEED, keyword_flags, option
from earbench.cli.shared.measuring import View, measure
from earbench.commands.batch.run import run_batch
from earbench.commands.batch.spec.json_files import parse_json

app = typer.Typer()


@app.command()
@keyword_flags(
    run_batch,
    **PLACEMENT,
    platforms=option(
        "--platforms --platform LIST", "Without --target: android for every adb device, or host."
    ),
    model_cache=option(
        "--model_cache --model-cache DIR",
        "Holds model files, downloaded or copied there.  [default: .earbench/models]",
    ),
    root_model_dir=option("--root_model_dir --root-model-dir DIR", "Holds the // locations."),
    timeout_s=option("--timeout SECONDS", "The limit of each command."),
    overlap=option(
        "--overlap/--no-overlap",
        "Prepare a batch while another runs.  [default: only with built-in steps]",
    ),
    resume=option("--resume", "Go on from the last whole batch."),
    seed=SEED,
)
def batch(
    context: typer.Context,
    spec: Annotated[
        Path | None, typer.Argument(metavar="SPEC", help="FAI-PEP's JSON: a model, or a list.")
    ] = None,
    benchmark_file: Annotated[
        Path | None, option("-b --benchmark_file --benchmark-file SPEC", "The same.")
    ] = None,
    string_map: Annotated[
        str | None, option("--string_map --string-map JSON", "Values for placeholders.")
    ] = None,
    program: Annotated[
        str | None, option("--program PATH", "What {program} is. It is sent once.")
    ] = None,
    host_program: Annotated[
        list[str] | None,
        option("--host-program NAME=PATH", "What {NAME} is on this machine. Repeatable."),
    ] = None,
    *,
    view: View,
    **keywords: Any,
) -> None:
    """Run a FAI-PEP spec in mini-batches, on this machine or on devices.

    A spec runs programs, like a Makefile: read one before you run it.
    """
    chosen = spec or benchmark_file
    if not chosen or (spec and benchmark_file):
        context.fail("Give one spec: earbench batch SPEC, or earbench batch -b SPEC.")
    programs = {}
    for pair in host_program or ():
        name, _, path = pair.partition("=")
        if not name or not path or name in programs:
            context.fail(f"--host-program: write NAME=PATH, once for each name, not {pair!r}.")
        programs[name] = path
    if string_map:
        keywords["string_map"] = parse_json(string_map, "--string_map")
    keywords |= {"program": program, "host_programs": programs}
    view.require_writable()
    view.finish(measure(run_batch, chosen, counted="Batches", **keywords))
