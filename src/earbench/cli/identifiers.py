"""`robustness` and `scale`: commands that measure identifiers."""

from pathlib import Path
from typing import Annotated, Any

import typer

from earbench.cli.shared.flags import (
    CLUSTER,
    JOBS,
    LEAKS,
    PLACEMENT,
    RESUME,
    SEED,
    keyword_flags,
    option,
)
from earbench.cli.shared.measuring import View, measure
from earbench.commands.identifiers.robustness.run import run_robustness
from earbench.commands.identifiers.scale.run import run_scale
from earbench.errors import EarbenchError

app = typer.Typer()

MusicArgument = Annotated[
    Path,
    typer.Argument(metavar="MUSIC", help="A folder of recordings at any depth, or a .txt list."),
]
_TOOL_HELP = (
    "The identifiers: fingerprint, listener, olaf, audfprint, panako or panako-olaf. FILE.yml "
    "means all the identifiers among that file's tools, and FILE.yml:NAME one of them.  "
    "[default: fingerprint]"
)
IdentifierOption = Annotated[list[str] | None, option("--tool NAME...", _TOOL_HELP)]
_QUERY_SECONDS = option(
    "--query-seconds SECONDS", "The length of an excerpt, or a sweep: 1,2,5,10.  [default: 10]"
)
# `--tool a b` leaves `b` over.
_TAKES_MORE_TOOLS = {"allow_extra_args": True}


def _tools(context: typer.Context, named: list[str] | None) -> list[str]:
    if context.args and not named:
        context.fail(f"Got an extra argument, {context.args[0]!r}. Give one folder of music.")
    return [*named, *context.args] if named else ["fingerprint"]


def _lengths(texts: list[str]) -> list[float]:
    text = ",".join(texts)
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise EarbenchError(
            f"--query-seconds {text}: give seconds with commas between them, such as 1,2.5,10."
        ) from None


@app.command(context_settings=_TAKES_MORE_TOOLS)
@keyword_flags(
    run_robustness,
    positives=option(
        "--positives N", "How many tracks are stored and queried.  [default: 100]", min=1
    ),
    negatives=option("--negatives N", "How many tracks are only queried.  [default: 100]", min=0),
    distractors=option(
        "--distractors N", "How many tracks are only stored.  [default: 100]", min=0
    ),
    queries_per_track=option(
        "--queries-per-track N",
        "How many excerpts are cut from each track. They may overlap.",
        min=1,
    ),
    conditions=option(
        "--condition TEXT",
        "A condition or sweep, besides clean. Repeatable.  "
        "[default: flanger, bandpass, chorus, echo]",
    ),
    seed=SEED,
    resume=RESUME,
    jobs=JOBS,
    **PLACEMENT,
    cluster=CLUSTER,
)
def robustness(
    context: typer.Context,
    music: MusicArgument,
    tool: IdentifierOption = None,
    query_seconds: Annotated[list[str] | None, _QUERY_SECONDS] = None,
    *,
    view: View,
    **keywords: Any,
) -> None:
    """Measure how well identifiers recognise degraded excerpts, and reject unknown ones.

    Each tool gets a private, empty index. The defaults are those of Olaf's evaluation. With too few
    tracks, the counts are scaled down with a warning, and those that you gave are filled first.

    The seed decides the split, the excerpts and the randomness of the conditions. A resumed run
    stores the tracks again, and keeps the queries that were answered.
    """
    view.require_writable()
    if query_seconds:
        keywords["query_seconds"] = _lengths(query_seconds)
    view.finish(measure(run_robustness, music, tools=_tools(context, tool), **keywords))


@app.command(context_settings=_TAKES_MORE_TOOLS)
@keyword_flags(
    run_scale,
    start=option(
        "--start N",
        "The first size, in files.  [default: 64, or with fewer than 128 files, the largest power "
        "of two within a quarter of them]",
        min=1,
    ),
    every=option("--every N", "Add this many files a step, instead of doubling.", min=1),
    most=option(
        "--max N",
        "The largest size. Files past the last whole step are not stored, unless that would leave "
        "only one size.  [default: all files]",
        min=1,
    ),
    queries=option(
        "--queries N",
        "How many queries are timed at each size. They are clean excerpts of 20 s, from the "
        "tracks of the first step.",
        min=1,
    ),
    leaks=LEAKS,
    seed=SEED,
    **PLACEMENT,
)
def scale(
    context: typer.Context,
    music: MusicArgument,
    tool: IdentifierOption = None,
    *,
    view: View,
    **keywords: Any,
) -> None:
    """Measure how identifiers' time, memory and index grow with what they store.

    Each tool gets a private, empty index. The seed decides the order of the files, and the
    excerpts. With --leaks, storing, querying and deleting are traced afterwards in a small index.
    """
    view.require_writable()
    view.finish(measure(run_scale, music, tools=_tools(context, tool), **keywords))
