"""`earbench fingerprint`: identify audio, and find duplicates."""

import sys
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from earbench.cli.fingerprint.output import Printer, say, say_what_was_not_judged
from earbench.cli.shared.measuring import ClusterOption
from earbench.commands.fingerprint.items import (
    id_pairs,
    index_folder,
    named_recordings,
    stored_names,
)
from earbench.commands.fingerprint.queries import STDIN_SAMPLE_RATE, run_query
from earbench.commands.fingerprint.storing import reporter, run_store, sum_up
from earbench.errors import EarbenchError, ExitCode
from earbench.fingerprint import MIN_SCORE, Index, Stats, cache_fingerprints
from earbench.fingerprint.analysis.extraction import CACHE_SUFFIX, StrPath
from earbench.fingerprint.index import clear_index
from earbench.fingerprint.store.index_files import cached_fingerprints, holds_index
from earbench.report.words import plural
from earbench.support.folders import files_under
from earbench.support.parallel import process_pool
from earbench.support.progress import progress_bar

app = typer.Typer()
commands = typer.Typer(
    rich_markup_mode=None, no_args_is_help=True, help="Identify audio, and find duplicates."
)
app.add_typer(commands, name="fingerprint")


class _StoreFormat(StrEnum):
    HUMAN = "human"
    TEXT = "text"
    CSV = "csv"
    JSON = "json"


class _MatchFormat(StrEnum):
    CSV = "csv"
    JSON = "json"
    JSONL = "jsonl"
    HUMAN = "human"
    TEXT = "text"


class _StatsFormat(StrEnum):
    HUMAN = "human"
    TEXT = "text"
    JSON = "json"


_ITEMS_HELP = "Audio or video files, folders, or .txt lists of them."
_FORMAT = typer.Option(
    "--format",
    case_sensitive=False,
    # What Olaf calls `human`, the other commands call `text`.
    callback=lambda name: "human" if name == "text" else name,
    help="How to print the results.",
)
Items = Annotated[list[str], typer.Argument(metavar="ITEM...", help=_ITEMS_HELP)]
OptionalItems = Annotated[list[str] | None, typer.Argument(metavar="[ITEM...]", help=_ITEMS_HELP)]
IndexFolder = Annotated[
    Path | None,
    typer.Option("--index", metavar="DIR", help="The index.  [default: in your data folder]"),
]
CacheFolder = Annotated[
    Path | None,
    typer.Option("--cache", metavar="DIR", help="Cached fingerprints.  [default: INDEX/cache]"),
]
Threads = Annotated[
    int | None,
    typer.Option("--threads", "--jobs", min=1, help="Files at once.  [default: one per core]"),
]
WithIds = Annotated[
    bool, typer.Option("--with-ids", help="Items are pairs: a file, then its identifier.")
]


@commands.command()
def store(
    items: Items,
    index: IndexFolder = None,
    threads: Threads = None,
    output_format: Annotated[_StoreFormat, _FORMAT] = _StoreFormat.HUMAN,
    with_ids: WithIds = False,
    cluster: ClusterOption = None,
) -> None:
    """Add recordings to the index. Unchanged files are skipped, and changed ones replaced."""
    _, problems = run_store(
        items, index, output_format, threads=threads, with_ids=with_ids, cluster=cluster
    )
    _exit(problems)


@commands.command()
def query(
    items: OptionalItems = None,
    index: IndexFolder = None,
    threads: Threads = None,
    output_format: Annotated[_MatchFormat, _FORMAT] = _MatchFormat.CSV,
    fragmented: Annotated[
        bool, typer.Option("--fragmented", help="Answer for each 30 s separately.")
    ] = False,
    no_identity_match: Annotated[
        bool, typer.Option("--no-identity-match", help="Do not match a stored file with itself.")
    ] = False,
    with_ids: WithIds = False,
    min_score: Annotated[
        float, typer.Option(min=MIN_SCORE / 2, help="The weakest match to report.")
    ] = MIN_SCORE,
    sample_rate: Annotated[
        int,
        typer.Option(
            "--sr",
            "--sample-rate",
            min=1000,
            max=1_000_000,
            help="Of the samples on standard input, in Hz.",
        ),
    ] = STDIN_SAMPLE_RATE,
) -> None:
    """Find stored recordings in files, or in a stream.

    With no item, mono float32 samples are read from standard input.
    """
    problems = run_query(
        items or [],
        index,
        output_format,
        threads=threads,
        fragmented=fragmented,
        no_identity_match=no_identity_match,
        with_ids=with_ids,
        min_score=min_score,
        sample_rate=sample_rate,
    )
    _exit(problems)


@commands.command()
def dedup(
    items: OptionalItems = None,
    index: IndexFolder = None,
    threads: Threads = None,
    output_format: Annotated[_MatchFormat, _FORMAT] = _MatchFormat.CSV,
    skip_store: Annotated[
        bool, typer.Option("--skip-store", help="The items are stored already; decode no audio.")
    ] = False,
    _fragmented: Annotated[
        bool, typer.Option("--fragmented", help="Changes nothing: overlaps are always found.")
    ] = False,
) -> None:
    """Store items, then find their duplicates and overlaps.

    With no item, the whole index is compared. No file is deleted. Run it again to resume after an
    interruption.
    """
    problems = 0
    names: Sequence[StrPath] | None = None
    if items and not skip_store:
        outcomes, problems = run_store(items, index, "human", threads=threads)
        names = [outcome.track.path for outcome in outcomes if outcome.track]
    with Index(index_folder(index), create=False) as opened:
        if items and skip_store:
            names, problems = stored_names(opened, items)
        with (
            process_pool(threads, opened.stats().tracks) as pool,
            progress_bar("Tracks") as progress,
        ):
            found = opened.duplicates(names, executor=pool, progress=progress)
    Printer(output_format).duplicates(found)
    say_what_was_not_judged(found)
    partial_overlaps = sum(not overlap.is_full for overlap in found.overlaps)
    say(
        f"{plural(len(found.groups), 'group')} of duplicates, "
        f"{plural(partial_overlaps, 'partial overlap')}."
    )
    _exit(problems)


@commands.command()
def delete(
    items: Annotated[
        list[str],
        typer.Argument(metavar="ITEM...", help="Stored paths, folders, identifiers or .txt lists."),
    ],
    index: IndexFolder = None,
    with_ids: WithIds = False,
) -> None:
    """Remove recordings from the index. Their files are neither needed nor touched."""
    with Index(index_folder(index), create=False) as opened:
        names, problems = stored_names(
            opened, list(id_pairs(items).values()) if with_ids else items
        )
        for track in opened.delete(names):
            say(f"deleted {track.path}")
    _exit(problems)


@commands.command()
def stats(
    index: IndexFolder = None,
    output_format: Annotated[_StatsFormat, _FORMAT] = _StatsFormat.HUMAN,
    list_tracks: Annotated[bool, typer.Option("--list", help="List the tracks too.")] = False,
) -> None:
    """Check the whole index for damage, and say how much it holds."""
    folder, printer = index_folder(index), Printer(output_format)
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        say(f"There is no index in {folder} yet.")
        printer.stats(str(folder), Stats(), [] if list_tracks else None)
        return
    with Index(folder, create=False) as opened:
        opened.verify()
        printer.stats(str(opened.folder), opened.stats(), opened.tracks() if list_tracks else None)


@commands.command()
def clear(
    index: IndexFolder = None,
    force: Annotated[bool, typer.Option("--force", "-f", help="Do not ask.")] = False,
) -> None:
    """Empty the index and its cache. No recording is touched."""
    folder = index_folder(index)
    cached = cached_fingerprints(folder / "cache")
    if not holds_index(folder) and not cached:
        say(f"There is no index in {folder}, so nothing to clear.")
        return
    if not force:
        print(f"Forget every track in {folder}? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise EarbenchError("Nothing was cleared. Answer y, or add --force.")
    clear_index(folder)
    for file in cached:
        file.unlink()
    say(f"Cleared {folder}.")


@commands.command()
def cache(
    items: Items,
    index: IndexFolder = None,
    cache_folder: CacheFolder = None,
    threads: Threads = None,
    output_format: Annotated[_StoreFormat, _FORMAT] = _StoreFormat.HUMAN,
    with_ids: WithIds = False,
) -> None:
    """Fingerprint into files, for store_cached to add later."""
    recordings, problems = named_recordings(items, with_ids)
    folder = cache_folder or index_folder(index) / "cache"
    with process_pool(threads, len(recordings)) as pool:
        report = reporter(output_format, len(recordings), "cached")
        outcomes = cache_fingerprints(recordings, folder, executor=pool, report=report)
    _exit(problems + sum_up(outcomes, output_format, "cached"))


@commands.command("store-cached", hidden=True)
@commands.command("store_cached")
def store_cached(
    folders: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[DIR...]", help="More folders or files of cached fingerprints."),
    ] = None,
    index: IndexFolder = None,
    cache_folder: CacheFolder = None,
    output_format: Annotated[_StoreFormat, _FORMAT] = _StoreFormat.HUMAN,
) -> None:
    """Add cached fingerprints to the index. No audio is read."""
    places = [*(folders or ()), *filter(None, [cache_folder])] or [index_folder(index) / "cache"]
    files: list[Path] = []
    for place in places:
        found = files_under(place, [CACHE_SUFFIX]) if place.is_dir() else [place]
        if not found or not place.exists():
            raise EarbenchError(
                f"{place}: there are no cached fingerprints here. Run `cache` first."
            )
        files += found
    with Index(index_folder(index)) as opened:
        outcomes = opened.store_cached(files, report=reporter(output_format, len(files)))
    _exit(sum_up(outcomes, output_format))


@commands.command()
def relocate(
    old: Annotated[Path, typer.Argument(help="The folder or file as it was stored.")],
    new: Annotated[Path, typer.Argument(help="Where it is now.")],
    index: IndexFolder = None,
) -> None:
    """Follow recordings that have moved. No audio is read."""
    with Index(index_folder(index), create=False) as opened:
        moved = opened.relocate(old, new)
    if not moved:
        raise EarbenchError(f"{old}: nothing is stored there. `stats --list` shows the paths.")
    say(f"Relocated {plural(len(moved), 'track')}.")
    if absent := [track.path for track in moved if not Path(track.path).exists()]:
        say(f"Warning: no file is at {plural(len(absent), 'new path')}, such as {absent[0]}.")


@commands.command()
def prune(
    index: IndexFolder = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list them.")] = False,
) -> None:
    """Remove from the index the recordings whose files are gone."""
    with Index(index_folder(index), create=False) as opened:
        gone = opened.missing() if dry_run else opened.prune()
    for track in gone:
        print(track.path)
    say(f"{'Would prune' if dry_run else 'Pruned'} {plural(len(gone), 'track')}.")


def _exit(problems: int) -> None:
    if problems:
        raise typer.Exit(ExitCode.BAD_INPUT)
