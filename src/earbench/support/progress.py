"""Telling how much of some work is done, and showing that as a bar."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

_Item = TypeVar("_Item")
_REDRAW_EVERY_S = 0.1

# Is told how many items are done, and how many there are.
Progress = Callable[[int, int], None]


def reporting(items: Iterable[_Item], total: int, progress: Progress | None) -> Iterator[_Item]:
    """Yield the items, and count each as done once the caller has dealt with it."""
    for done, item in enumerate(items, 1):
        yield item
        if progress:
            progress(done, total)


@contextmanager
def progress_bar(what: str = "Cases", *, enabled: bool = True) -> Iterator[Progress | None]:
    """Show how much is done, if stderr is a terminal."""
    if not enabled or not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    # No refreshing thread and no redirected streams, since workers are forked under the bar.
    with progress.Progress(
        what,
        *columns,
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task("", total=None)
        drawn = 0.0

        def advance(done: int, total: int) -> None:
            nonlocal drawn
            is_due = time.monotonic() > drawn + _REDRAW_EVERY_S
            bar.update(task, completed=done, total=total, refresh=is_due)
            drawn = time.monotonic() if is_due else drawn

        yield advance
