"""`earbench fingerprint`: identify audio, and find duplicates."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from earbench.cli.fingerprint.export import INDEX, export
from earbench.cli.fingerprint.output import Printer
from earbench.cli.shared.flags import CLUSTER, keyword_flags, option
from earbench.cli.shared.messages import say, warn
from earbench.commands.fingerprint import storing, upkeep
from earbench.commands.fingerprint.items import ItemOptions, index_folder
from earbench.commands.fingerprint.queries import QueryOptions, run_query
from earbench.errors import EarbenchError
from earbench.fingerprint import MIN_SCORE, Stats
from earbench.report.words import plural
from earbench.support.progress import progress_bar

app = typer.Typer()
commands = typer.Typer(
    rich_markup_mode=None, no_args_is_help=True, help="Identify audio, and find duplicates."
)
app.add_typer(commands, name="fingerprint")

_FORMAT = option("--format", "How to print the results. text is another name for human.")
_QUERY_FORMAT = option(
    "--format",
    "How to print the matches. log is a table for spreadsheets, with titles and clock times. "
    "jsonl has a line for each match. human, or text, lists them in order of time.",
)
_START_TIME = option(
    "--start-time TIME",
    'When the recording began, for the clock times of a log, as in "2026-03-02 06:00".  '
    "[default: the time in the file's name]",
)
_THREADS = option(
    "--threads --jobs", "How many files to work on at once.  [default: one per core]", min=1
)
_WITH_IDS = option(
    "--with-ids", "Read the items as pairs of a file and its identifier: a.mp3 17 b.mp3 jingle."
)
_ITEMS_HELP = "Audio, video or .raw files, folders, or .txt lists of them."
Items = Annotated[list[str], typer.Argument(metavar="ITEM", help=_ITEMS_HELP)]
OptionalItems = Annotated[list[str] | None, typer.Argument(metavar="ITEM", help=_ITEMS_HELP)]
IndexFolder = Annotated[Path | None, INDEX]
CacheFolder = Annotated[
    Path | None, option("--cache DIR", "The folder of cached fingerprints.  [default: INDEX/cache]")
]
StoreFormat = Annotated[Literal["human", "text", "csv", "json"], _FORMAT]
MatchFormat = Annotated[Literal["csv", "json", "jsonl", "human", "text"], _FORMAT]


@commands.command()
@keyword_flags(ItemOptions, index=INDEX, threads=_THREADS, with_ids=_WITH_IDS)
def store(
    items: Items,
    *,
    output_format: StoreFormat = "human",
    cluster: Annotated[str | None, CLUSTER] = None,
    **keywords: Any,
) -> None:
    """Add recordings to the index. Unchanged files are skipped, and changed ones replaced.

    Folders are searched with their subfolders, and a file that several links lead to counts once.
    A .txt list has one path on each line, relative to the current folder or else to the list's own.
    A line that begins with # is a comment.

    Progress for people goes to standard error. The formats csv and json go to standard output.
    """
    options, printer = ItemOptions(items, **keywords), Printer(output_format)
    printer.sum_up(storing.store_items(options, printer.outcome, printer.complain, cluster))
    raise typer.Exit(printer.exit_code)


@commands.command()
@keyword_flags(
    QueryOptions,
    index=INDEX,
    threads=_THREADS,
    fragmented=option(
        "--fragmented",
        "Answer for each 30 s separately. Times in csv and json then count from query_offset. "
        "Long recordings do not need this.",
    ),
    all_places=option(
        "--all-places", "List every place in a track that matches, and not only the best one."
    ),
    no_identity_match=option("--no-identity-match", "Do not match a stored file with itself."),
    with_ids=_WITH_IDS,
    min_score=option("--min-score", "The lowest score to report.", min=MIN_SCORE / 2),
    sample_rate=option(
        "--sr --sample-rate",
        "The rate of the samples on standard input, in Hz.",
        min=1000,
        max=1_000_000,
    ),
    bits=option(
        "--bits N", "The size of the samples on standard input: 16 for integers, 32 for floats."
    ),
)
def query(
    items: OptionalItems = None,
    output_format: Annotated[
        Literal["csv", "log", "json", "jsonl", "human", "text"], _QUERY_FORMAT
    ] = "csv",
    start_time: Annotated[str | None, _START_TIME] = None,
    **keywords: Any,
) -> None:
    """Find stored recordings in files, or in a stream.

    With no item, raw mono little-endian samples are read from standard input.

    The formats csv and json have Olaf's columns, with the best match first. A query without a
    match gets a CSV row with a match_count of 0 and no path, an empty list in json, and no line in
    jsonl. In json, each query is one line, with the first four columns and a list of matches that
    holds the other seven. match_count is the number of the track's spectral peaks that were found
    in the query.

    Bytes of a file's name that are not valid in the locale are printed as escapes. Python's json
    module reads those back as the true name.
    """
    options, printer = QueryOptions(items or (), **keywords), Printer(output_format)
    answer = printer.matches
    if output_format == "log":
        from earbench.cli.fingerprint.music_log import LogPrinter

        if start_time and len(options.recordings(lambda _problem: None)) > 1:
            raise EarbenchError(
                "--start-time is the start of one recording. For several, leave it out and put "
                "the time in each file's name, as in show-20260302-0600.mp3."
            )
        answer = LogPrinter(start_time).matches
    elif start_time is not None:
        raise EarbenchError("--start-time gives the clock times of a log. Add --format log.")
    run_query(options, answer, printer.complain)
    raise typer.Exit(printer.exit_code)


@commands.command()
@keyword_flags(ItemOptions, index=INDEX, threads=_THREADS)
def dedup(
    items: OptionalItems = None,
    *,
    output_format: MatchFormat = "csv",
    skip_store: Annotated[
        bool, option("--skip-store", "Do not store the items, since they are stored already.")
    ] = False,
    _fragmented: Annotated[
        bool, option("--fragmented", "Changes nothing: overlaps are always found.")
    ] = False,
    **keywords: Any,
) -> None:
    """Store items, then find their duplicates and overlaps.

    With no item, the whole index is compared. No file is deleted. Run it again to resume after an
    interruption.

    The format csv has the columns of query, then the relation (duplicate or overlap) and the number
    of the duplicates' group. The format json has the groups of paths, the matches, and the lists
    too_short, missing and changed.

    Each pair is listed from one side. Where more than 8 tracks share a passage, each is paired with
    only one of them, so 500 copies give 499 pairs. Two tracks that are paired with the same stretch
    of a third share it too. Tracks that also share something else are still listed together, and
    so are those that were compared before the passage became common. With items, the pairs that tie
    them to the other holders of their passages are listed too.
    """
    options, printer, stored = ItemOptions(items or (), **keywords), Printer("human"), None
    if items and not skip_store:
        stored = storing.store_items(options, printer.outcome, printer.complain)
        printer.sum_up(stored)
    with progress_bar("Tracks") as progress:
        found = upkeep.find_duplicates(options, stored, printer.complain, progress)
    Printer(output_format).duplicates(found)
    for reason, tracks in (
        ("Too short to judge", found.too_short),
        ("Left out, as the file is gone (run `relocate` or `prune`)", found.missing),
        ("Left out, as the file has changed (`store` it again)", found.changed),
    ):
        if tracks:
            say("\n  ".join([f"{reason}:", *(track.path for track in tracks)]))
    overlaps = plural(sum(not overlap.is_full for overlap in found.overlaps), "partial overlap")
    say(f"{plural(len(found.groups), 'group')} of duplicates, {overlaps}.")
    raise typer.Exit(printer.exit_code)


@commands.command()
@keyword_flags(ItemOptions, index=INDEX, with_ids=_WITH_IDS)
def delete(
    items: Annotated[
        list[str],
        typer.Argument(metavar="ITEM", help="Stored paths, folders, identifiers or .txt lists."),
    ],
    **keywords: Any,
) -> None:
    """Remove recordings from the index. Their files are neither needed nor touched."""
    printer = Printer("human")
    for track in upkeep.delete_items(ItemOptions(items, **keywords), printer.complain):
        say(f"deleted {track.path}")
    raise typer.Exit(printer.exit_code)


@commands.command()
def stats(
    index: IndexFolder = None,
    output_format: Annotated[Literal["human", "text", "json"], _FORMAT] = "human",
    list_tracks: Annotated[bool, option("--list", "List the tracks too.")] = False,
) -> None:
    """Check the whole index for damage, and say how much it holds."""
    folder = index_folder(index)
    if not (found := upkeep.check_index(folder, list_tracks=list_tracks)):
        say(f"There is no index in {folder} yet.")
    place, totals, tracks = found or (str(folder), Stats(), [])
    Printer(output_format).stats(place, totals, tracks if list_tracks else None)


@commands.command()
def clear(
    index: IndexFolder = None,
    force: Annotated[bool, option("--force -f", "Do not ask for confirmation.")] = False,
) -> None:
    """Empty the index and its cache. Nothing else in their folder is touched."""
    folder = index_folder(index)
    if upkeep.clear_folder(
        folder, lambda: force or _user_agrees(f"Forget every track in {folder}?")
    ):
        say(f"Cleared {folder}.")
    else:
        say(f"There is no index in {folder}, so nothing to clear.")


@commands.command()
@keyword_flags(ItemOptions, index=INDEX, threads=_THREADS, with_ids=_WITH_IDS)
def cache(
    items: Items, folder: CacheFolder = None, output_format: StoreFormat = "human", **keywords: Any
) -> None:
    """Write fingerprints to files, which store_cached can add on any machine."""
    options, printer = ItemOptions(items, **keywords), Printer(output_format, "cached")
    printer.sum_up(storing.cache_items(options, folder, printer.outcome, printer.complain))
    raise typer.Exit(printer.exit_code)


@commands.command("store-cached", hidden=True)
@commands.command("store_cached")
def store_cached(
    folders: Annotated[
        list[Path] | None,
        typer.Argument(metavar="DIR", help="More folders or files of cached fingerprints."),
    ] = None,
    index: IndexFolder = None,
    cache_folder: CacheFolder = None,
    output_format: StoreFormat = "human",
) -> None:
    """Add cached fingerprints to the index. No audio is read."""
    places, printer = [*(folders or ()), *filter(None, [cache_folder])], Printer(output_format)
    printer.sum_up(storing.store_cached_files(places, index, printer.outcome))
    raise typer.Exit(printer.exit_code)


@commands.command()
def relocate(
    old: Annotated[Path, typer.Argument(help="The folder or file as it was stored.")],
    new: Annotated[Path, typer.Argument(help="Where it is now.")],
    index: IndexFolder = None,
) -> None:
    """Tell the index that a folder or a file has moved. No audio is read."""
    moved = upkeep.relocate_tracks(index_folder(index), old, new)
    say(f"Relocated {plural(len(moved), 'track')}.")
    if absent := [track.path for track in moved if not Path(track.path).exists()]:
        warn(f"no file is at {plural(len(absent), 'new path')}, such as {absent[0]}.")


@commands.command()
def prune(
    index: IndexFolder = None,
    dry_run: Annotated[
        bool, option("--dry-run", "List the recordings, and remove nothing.")
    ] = False,
) -> None:
    """Remove from the index the recordings whose files are gone.

    That includes the files on a disk that is not plugged in, so try --dry-run first.
    """
    gone = upkeep.prune_tracks(index_folder(index), dry_run=dry_run)
    for track in gone:
        print(track.path)
    say(f"{'Would prune' if dry_run else 'Pruned'} {plural(len(gone), 'track')}.")


commands.command()(export)


def _user_agrees(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
