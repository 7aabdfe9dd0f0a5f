"""`fingerprint store`, `cache` and `store_cached`."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from earbench.commands.fingerprint.items import Complain, ItemOptions, index_folder
from earbench.errors import EarbenchError
from earbench.fingerprint import Index, Outcome, cache_fingerprints
from earbench.fingerprint.analysis.extraction import CACHE_SUFFIX, absolute
from earbench.support.folders import files_under
from earbench.support.parallel import process_pool

# Is told how many files there are, and what became of the next one.
Report = Callable[[int, Outcome], None]


def store_items(
    options: ItemOptions, report: Report, complain: Complain, cluster: str | None = None
) -> list[Outcome]:
    """Add recordings to the index. They are fingerprinted here, or on a Dask cluster."""
    recordings = options.recordings(complain)
    with ExitStack() as stack:
        if cluster is None:
            pool = stack.enter_context(process_pool(options.threads, len(recordings)))
        else:
            from earbench.cluster import Cluster

            pool = workers = stack.enter_context(Cluster(cluster, options.threads))
            workers.require_files(map(absolute, recordings))
        index = stack.enter_context(Index(index_folder(options.index)))
        return index.store(recordings, executor=pool, report=partial(report, len(recordings)))


def cache_items(
    options: ItemOptions, folder: Path | None, report: Report, complain: Complain
) -> list[Outcome]:
    """Fingerprint recordings into files in a folder, by default the index's own cache."""
    recordings = options.recordings(complain)
    folder, total = folder or index_folder(options.index) / "cache", len(recordings)
    with process_pool(options.threads, total) as pool:
        return cache_fingerprints(recordings, folder, executor=pool, report=partial(report, total))


def store_cached_files(places: Sequence[Path], index: Path | None, report: Report) -> list[Outcome]:
    """Add the fingerprints in these files and folders, by default in the index's own cache."""
    files: list[Path] = []
    for place in places or [index_folder(index) / "cache"]:
        found = files_under(place, [CACHE_SUFFIX]) if place.is_dir() else [place]
        if not found or not place.exists():
            raise EarbenchError(
                f"{place}: there are no cached fingerprints here. Run `cache` first."
            )
        files += found
    with Index(index_folder(index)) as opened:
        return opened.store_cached(files, report=partial(report, len(files)))
