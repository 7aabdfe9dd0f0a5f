"""Running `fingerprint store`, and reporting on files as its kin do too."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from earbench.cli.fingerprint.output import Printer, say
from earbench.commands.fingerprint.items import index_folder, named_recordings
from earbench.fingerprint import Index, Outcome
from earbench.fingerprint.analysis.extraction import absolute
from earbench.support.parallel import process_pool


def run_store(
    items: list[str],
    index: Path | None,
    output_format: str,
    *,
    threads: int | None,
    with_ids: bool = False,
    cluster: str | None = None,
) -> tuple[list[Outcome], int]:
    """Store items. Return what became of each, and how many problems were reported."""
    recordings, problems = named_recordings(items, with_ids)
    with ExitStack() as stack:
        if cluster is None:
            pool = stack.enter_context(process_pool(threads, len(recordings)))
        else:
            from earbench.cluster import Cluster

            pool = workers = stack.enter_context(Cluster(cluster, threads))
            workers.require_files(map(absolute, recordings))
        opened = stack.enter_context(Index(index_folder(index)))
        report = reporter(output_format, len(recordings))
        outcomes = opened.store(recordings, executor=pool, report=report)
    return outcomes, problems + sum_up(outcomes, output_format)


def reporter(output_format: str, total: int, verb: str = "") -> Callable[[Outcome], None]:
    """Return a function that prints each outcome under its number."""
    printer, numbers = Printer(output_format), count(1)
    return lambda outcome: printer.outcome(next(numbers), total, outcome, verb)


def sum_up(outcomes: list[Outcome], output_format: str, verb: str = "stored") -> int:
    """Say how many files met each fate, and return how many failed."""
    counts = Counter(outcome.status for outcome in outcomes)
    if output_format == "human" and len(outcomes) > 1:
        from earbench.report.words import plural

        parts = (f"{n:,} {status.replace('stored', verb)}" for status, n in counts.items())
        say(f"{plural(len(outcomes), 'file')}: {', '.join(parts)}.")
    return counts["failed"]
