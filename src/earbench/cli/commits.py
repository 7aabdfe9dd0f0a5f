"""`earbench bisect`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from earbench.cli.shared.against import MaxDropOption
from earbench.cli.shared.flags import (
    CONDITION,
    JOBS,
    PLACEMENT,
    SEED,
    SELECTION,
    keyword_flags,
    option,
)
from earbench.cli.shared.measuring import View, measure
from earbench.cli.shared.messages import say
from earbench.commands.compare.gate import read_max_drop
from earbench.commands.suites.commits.bisect import run_bisect
from earbench.core.details.comparison import TriedCommit
from earbench.report import words

app = typer.Typer()


@app.command()
@keyword_flags(
    run_bisect,
    good=option("--good REF", "A commit from before the regression."),
    bad=option("--bad REF", "A commit that has the regression."),
    metric=option(
        "--metric NAME",
        "Let only this measurement decide. A time, such as wall_s, is measured as by `earbench "
        "bench`.  [default: all that `compare` gates on]",
    ),
    **SELECTION,
    conditions=CONDITION,
    repeat=option("--repeat N", "Timed rounds, for a --metric such as wall_s.", min=1),
    jobs=JOBS,
    seed=SEED,
    **PLACEMENT,
)
def bisect(
    suite: Annotated[Path, typer.Argument(metavar="SUITE", help="The suite file.")],
    *,
    max_drop: MaxDropOption = None,
    view: View,
    **keywords: Any,
) -> None:
    """Find the first commit whose tools do worse on today's suite than those of --good.

    It searches up to 20,000 commits by halving, and follows merged branches. Each commit runs in a
    temporary copy, so no file of yours is touched. It exits 0 once it has found the commit.
    """

    def show(commit: TriedCommit) -> None:
        say(words.printable(f"{commit.id[:7]} {commit.verdict:<8}{commit.subject}"))

    view.require_writable()
    if max_drop:
        keywords["max_drop"] = read_max_drop(max_drop)
    run = measure(run_bisect, suite, counted=None, on_commit=show, **keywords)
    view.finish(run, code=0)
