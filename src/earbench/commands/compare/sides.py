"""Finding the runs, or the tools of a run, that a user names."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from earbench.errors import EarbenchError, suggest
from earbench.runs import Run, RunStore
from earbench.runs.masking import masked_run
from earbench.support.secrets.masker import Masker

_NamedSide = tuple[Run, str | None]


def find_run(reference: str | os.PathLike[str] = "last") -> Run:
    """Return a run by its id, the start or end of its id, its name, `last`, or its JSON file.

    >>> find_run("last").kind
    'test'
    """
    text, store = os.fspath(reference), RunStore()
    if not os.path.isfile(text):  # noqa: PTH113
        if text.endswith(".json"):
            raise EarbenchError(f"{text}: there is no such file.")
        return store.load(store.find(text))
    try:
        data = json.loads(Path(text).read_bytes())
    except (ValueError, RecursionError) as error:
        raise EarbenchError(
            f"{text}: this is not JSON ({error}). Export a run with `earbench runs export`."
        ) from error
    return masked_run(Run.from_json(data, origin=text), Masker())


def tools_of(run: Run) -> list[str]:
    """Return the names of a run's tools."""
    named = [m.where.get("tool") for m in run.measurements]
    named += [name for (name,) in run.cases.grouped("tool")]
    return [str(name) for name in dict.fromkeys(named) if name is not None]


def find_sides(
    names: Sequence[str], tools: Sequence[str], within: str | None
) -> tuple[_NamedSide, _NamedSide]:
    """Make sense of `RUN RUN`, `RUN:TOOL RUN:TOOL`, `TOOL TOOL`, or `RUN` with two `tools`."""
    if len(tools) > 2 or (len(names) != 2 and len(tools) != 2):
        raise EarbenchError(
            "Name two runs, or two tools of one run: `earbench compare baseline last`, or "
            "`earbench compare TOOL TOOL --run RUN`."
        )
    if len(names) < 2:
        run = find_run(names[0] if names else within or "last")
        sides: list[_NamedSide] = [(run, None), (run, None)]
    else:
        sides = [_find_side(name, within) for name in names]
    if tools:
        sides = [(sides[0][0], tools[0]), (sides[1][0], tools[-1])]
    return sides[0], sides[1]


def choose_tools(
    before: Run, after: Run, tools: tuple[str | None, str | None]
) -> tuple[str | None, str | None]:
    """Return the tool to take from each run, or two Nones to pair all tools by name."""
    names = tools_of(before), tools_of(after)
    first, second = tools
    if first or second:
        first = first or (names[0][0] if len(names[0]) == 1 else second)
        second = second or (names[1][0] if len(names[1]) == 1 else first)
    elif len(names[0]) == len(names[1]) == 1:
        # Two runs of one tool each, such as the scores of two files, pair whatever its name.
        first, second = names[0][0], names[1][0]
    for run, tool, known in zip((before, after), (first, second), names, strict=True):
        _require_finished(run)
        if tool is not None and tool not in known:
            raise EarbenchError(f"Run {run.id} has no tool {tool!r}. {suggest(tool, known)}")
    return first, second


def _find_side(name: str, within: str | None) -> _NamedSide:
    if within:
        return find_run(within), name
    heads = RunStore().heads()
    is_run = os.path.isfile(name) or any(name in (head.name, head.id) for head in heads)  # noqa: PTH113
    # A short name such as `a` may also be the end of some run's id.
    if not is_run and heads and name in tools_of(RunStore().load(heads[-1].id, cases=False)):
        return find_run(heads[-1].id), name
    reference, colon, tool = name.partition(":")
    if colon and not is_run:
        return find_run(reference), tool
    try:
        return find_run(name), None
    except EarbenchError:
        # The name may be that of a tool which the last run did not get to.
        if not is_run and heads:
            _require_finished(heads[-1])
        raise


def _require_finished(run: Run) -> None:
    if run.status in ("running", "interrupted"):
        raise EarbenchError(
            f"Run {run.id} is {run.status}. Finish it with --resume, or run it again."
        )
