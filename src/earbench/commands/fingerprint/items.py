"""What the arguments of the `fingerprint` commands name."""

from pathlib import Path

from earbench.cli.fingerprint.output import complain
from earbench.errors import EarbenchError
from earbench.fingerprint import Index
from earbench.fingerprint.analysis.extraction import StrPath
from earbench.fingerprint.items import expand_lists, find_recordings


def index_folder(index: Path | None) -> Path:
    """Return the folder that was given, or else the user's own index."""
    if index is not None:
        return index.expanduser()
    from platformdirs import user_data_path

    return user_data_path("earbench") / "fingerprints"


def id_pairs(items: list[str]) -> dict[StrPath, str]:
    """Read the items of `--with-ids`."""
    if len(items) % 2 or not all(item.isprintable() and item for item in items[1::2]):
        raise EarbenchError("--with-ids takes pairs of a file and its identifier: a.mp3 1 b.mp3 2")
    return dict(zip(items[::2], items[1::2], strict=True))


def named_recordings(items: list[str], with_ids: bool) -> tuple[dict[StrPath, str | None], int]:
    """Return recordings with any identifiers, and how many problems were reported."""
    if with_ids:
        return {**id_pairs(items)}, 0
    if "" in items:
        raise EarbenchError("An item is empty. Name a file, a folder or a list.")
    paths, problems = find_recordings(items)
    for problem in problems:
        complain(problem)
    return dict.fromkeys(paths), len(problems)


def stored_names(index: Index, items: list[str]) -> tuple[list[StrPath], int]:
    """Return the items that name stored tracks, and how many others were reported."""
    names: list[StrPath] = []
    problems = 0
    for name in expand_lists(items):
        if index.tracks([name]):
            names.append(name)
        else:
            complain(f"{name}: this is not in the index. `stats --list` shows what is.")
            problems += 1
    return names, problems
