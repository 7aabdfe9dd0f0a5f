"""The flags that `--against` brings to `test` and `bench`, and how such a command ends."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, NoReturn

from earbench.cli.shared.flags import option
from earbench.cli.shared.measuring import View, print_problems
from earbench.cli.shared.messages import say
from earbench.errors import EarbenchError
from earbench.report import words

if TYPE_CHECKING:
    from earbench.commands.suites.commits.against import Against, Gate

MaxDropOption = Annotated[
    str | None,
    option(
        "--max-drop SHARE",
        "How much of its value the primary measurement may lose when too few recordings "
        "differ for a test.  [default: 2%]",
    ),
]


@dataclass(frozen=True, kw_only=True)
class AgainstFlags:
    """Which commit is the baseline, and what counts as a regression from it."""

    against: Annotated[
        str | None,
        option(
            "--against REF",
            "Also run the tools as they were at this git commit, print the comparison, and "
            "exit 1 on a regression.",
        ),
    ] = None
    metric: Annotated[
        str | None,
        option("--metric NAME", "The primary measurement for --against.  [default: the headline]"),
    ] = None
    max_drop: MaxDropOption = None

    def __post_init__(self) -> None:
        if self.against is None and (self.metric or self.max_drop):
            raise EarbenchError("--metric and --max-drop go with --against.")

    @property
    def gate(self) -> "Gate":
        """The options of the comparison."""
        from earbench.commands.compare.gate import read_max_drop
        from earbench.commands.suites.commits.against import Gate

        return (
            Gate(self.metric, read_max_drop(self.max_drop)) if self.max_drop else Gate(self.metric)
        )


def finish_against(result: "Against", view: View, *, summary: bool = True) -> NoReturn:
    """Say on stderr how today's tools did by themselves, then print the comparison."""
    run = result.run
    print_problems(run, None)
    for requirement in run.requirements:
        if not requirement.passed:
            say(f"Not met: {words.printable(words.requirement_text(requirement))}")
    if summary:
        say(f"Today's tools by themselves: {words.verdict(run)} Run {run.id}.")
    view.finish(result.comparison, summary=summary, code=result.exit_code)
