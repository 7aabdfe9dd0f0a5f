"""The options that the `fingerprint` commands share, and what their items name."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from earbench.errors import EarbenchError
from earbench.fingerprint import Index
from earbench.fingerprint.analysis.extraction import StrPath
from earbench.fingerprint.items import expand_lists, find_recordings

# Is told of each problem that does not stop the command.
Complain = Callable[[str], None]


def index_folder(index: Path | None) -> Path:
    """Return the folder that was given, or else the user's own index."""
    if index is not None:
        return index.expanduser()
    from platformdirs import user_data_path

    return user_data_path("earbench") / "fingerprints"


@dataclass(frozen=True)
class ItemOptions:
    """Files, folders or `.txt` lists. `with_ids` makes them pairs of a file and its identifier."""

    items: Sequence[str]
    _: KW_ONLY
    index: Path | None = None
    threads: int | None = None
    with_ids: bool = False

    def recordings(self, complain: Complain) -> dict[StrPath, str | None]:
        """Return the recordings, with any identifiers."""
        if self.with_ids:
            return {**self._pairs()}
        if "" in self.items:
            raise EarbenchError("An item is empty. Name a file, a folder or a list.")
        paths, problems = find_recordings(self.items)
        for problem in problems:
            complain(problem)
        return dict.fromkeys(paths)

    def stored_names(self, index: Index, complain: Complain) -> list[StrPath]:
        """Return the items that name stored tracks."""
        names: list[StrPath] = []
        for name in expand_lists(list(self._pairs().values()) if self.with_ids else self.items):
            if index.tracks([name]):
                names.append(name)
            else:
                complain(f"{name}: this is not in the index. `stats --list` shows what is.")
        return names

    def _pairs(self) -> dict[StrPath, str]:
        files, identifiers = self.items[::2], self.items[1::2]
        if len(self.items) % 2 or not all(x.isprintable() and x for x in identifiers):
            raise EarbenchError(
                "--with-ids takes pairs of a file and its identifier: a.mp3 1 b.mp3 2"
            )
        return dict(zip(files, identifiers, strict=True))
