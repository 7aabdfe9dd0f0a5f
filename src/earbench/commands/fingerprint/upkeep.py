"""The `fingerprint` commands that read no audio: they compare, describe and tidy an index."""

from collections.abc import Callable, Sequence
from pathlib import Path

from earbench.commands.fingerprint.items import Complain, ItemOptions, index_folder
from earbench.errors import EarbenchError
from earbench.fingerprint import Duplicates, Index, Outcome, Stats, Track
from earbench.fingerprint.analysis.extraction import StrPath
from earbench.fingerprint.index import clear_index
from earbench.fingerprint.store.index_files import cached_fingerprints, holds_index
from earbench.support.parallel import process_pool
from earbench.support.progress import Progress


def find_duplicates(
    options: ItemOptions,
    stored: Sequence[Outcome] | None,
    complain: Complain,
    progress: Progress | None,
) -> Duplicates:
    """Compare with the index what has just been `stored`, or else the items, or else all of it."""
    names: Sequence[StrPath] | None = None
    with Index(index_folder(options.index), create=False) as index:
        if stored is not None:
            names = [outcome.track.path for outcome in stored if outcome.track]
        elif options.items:
            names = options.stored_names(index, complain)
        with process_pool(options.threads, index.stats().tracks) as pool:
            return index.duplicates(names, executor=pool, progress=progress)


def delete_items(options: ItemOptions, complain: Complain) -> list[Track]:
    """Remove recordings from the index, and return them."""
    with Index(index_folder(options.index), create=False) as index:
        return index.delete(options.stored_names(index, complain))


def check_index(folder: Path, *, list_tracks: bool) -> tuple[str, Stats, list[Track]] | None:
    """Check an index for damage, and return where it is and what it holds, if there is one."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return None
    with Index(folder, create=False) as index:
        index.verify()
        return str(index.folder), index.stats(), index.tracks() if list_tracks else []


def clear_folder(folder: Path, confirm: Callable[[], bool]) -> bool:
    """Empty an index and its cache, once that is confirmed. Return whether there was either."""
    cached = cached_fingerprints(folder / "cache")
    if not holds_index(folder) and not cached:
        return False
    if not confirm():
        raise EarbenchError("Nothing was cleared. Answer y, or add --force.")
    clear_index(folder)
    for file in cached:
        file.unlink()
    return True


def relocate_tracks(folder: Path, old: Path, new: Path) -> list[Track]:
    """Follow recordings that have moved, and return them."""
    with Index(folder, create=False) as index:
        if moved := index.relocate(old, new):
            return moved
    raise EarbenchError(f"{old}: nothing is stored there. `stats --list` shows the paths.")


def prune_tracks(folder: Path, *, dry_run: bool) -> list[Track]:
    """Return the recordings whose files are gone, and remove them unless this is a dry run."""
    with Index(folder, create=False) as index:
        return index.missing() if dry_run else index.prune()
