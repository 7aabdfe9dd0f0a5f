"""A remote target as a suite's tools use it: their own files stay, and recordings come and go."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from earbench.errors import EarbenchError
from earbench.targets.addresses import parse_address
from earbench.targets.remote import RemoteTarget
from earbench.targets.target import Limits, mirrored

_BLOCK_BYTES = 4096
# The rest is left for what the tool writes.
_SHARE_FOR_AUDIO = 0.9
_BOOKKEEPING_BYTES = 8 * _BLOCK_BYTES
# A larger batch saves no time, and more is lost with it.
_MOST_BATCH_BYTES = 500_000_000
_IF_SPACE_IS_UNKNOWN_BYTES = 100_000_000
_LISTING = Limits(600, 100_000_000)


class Device:
    """Holds at most `batch_mb` of tools and recordings, by default half of its free space."""

    def __init__(self, address: str, batch_mb: float | None = None) -> None:
        self.target = RemoteTarget(parse_address(address))
        # Held while a tool runs, so that nothing else that earbench does there slows it.
        self.turn = threading.Lock()
        self._batch_mb = batch_mb
        self._deployed: dict[str, int] = {}

    @property
    def most_bytes(self) -> int:
        """How much it may hold."""
        if self._batch_mb:
            return round(self._batch_mb * 1e6)
        free = self.target.abilities.free_bytes
        return _IF_SPACE_IS_UNKNOWN_BYTES if free is None else free // 2

    @property
    def audio_folder(self) -> str:
        """Where the recordings of a mini-batch lie, each at its `mirrored` path."""
        return f"{self.target.abilities.root}/audio"

    def deploy(self, files: Iterable[Path], suite_folder: Path) -> None:
        """Send those of a tool's files that are not there yet, and check their digests."""
        new = {name: file for file in files if (name := mirrored(file)) not in self._deployed}
        sizes = {name: file.stat().st_size for name, file in new.items()}
        if (total := sum(sizes.values()) + sum(self._deployed.values())) > self.most_bytes:
            raise EarbenchError(f"the files to deploy have {_mb(total)}, {self._limit_in_words()}")
        self.target.make_folders(self.tool_folder(suite_folder))
        self.target.push({x[1:]: file for x, file in new.items()}, self._tools, verify=True)
        self._deployed |= sizes

    def tool_folder(self, folder: Path) -> str:
        """Return the counterpart of a folder among the deployed files."""
        return self._tools + os.path.realpath(folder).rstrip("/")

    def tool_file(self, file: Path) -> str:
        """Return where a deployed file is."""
        return self._tools + mirrored(file)

    def refusal(self, size_bytes: int) -> str | None:
        """Say why a recording cannot be sent even alone, if it cannot."""
        total = size_bytes + sum(self._deployed.values())
        if total <= self.most_bytes:
            return None
        return f"with the deployed files, this audio has {_mb(total)}, {self._limit_in_words()}"

    def batches(self, files: Sequence[tuple[Path, int]], most: int) -> Iterator[slice]:
        """Cut files with their sizes into mini-batches of up to `most`. Each has at least one."""
        folders: set[Path] = set()
        tools = sum(_on_disk(Path(name), size, folders) for name, size in self._deployed.items())
        room = _SHARE_FOR_AUDIO * (self.most_bytes - tools - _BOOKKEEPING_BYTES)
        start = used = 0
        folders.clear()
        for at, file in enumerate(files):
            used += _on_disk(*file, folders)
            if at > start and (used > min(room, _MOST_BATCH_BYTES) or at - start == most):
                yield slice(start, at)
                folders.clear()
                start, used = at, _on_disk(*file, folders)
        if files:
            yield slice(start, len(files))

    @contextmanager
    def holding(self, recordings: Iterable[Path]) -> Iterator[None]:
        """Send recordings as one archive, and delete them afterwards."""
        try:
            self.target.push({mirrored(x)[1:]: x for x in recordings}, self.audio_folder)
            yield
        finally:
            self.target.remove(self.audio_folder)

    def bytes_under(self, folder: str, but: Sequence[str] = ()) -> int:
        """Sum the files under a folder, without the holes that databases reserve in theirs."""
        others = [word for name in but for word in ("!", "-path", f"./{name}")]
        words = ["find", ".", "-type", "f", *others, "-exec", "ls", "-kqlns", "{}", "+"]
        rows = (
            line.split() for line in self.target.run(words, folder, _LISTING).stdout.splitlines()
        )
        return sum(min(int(row[5]), max(int(row[0]) * 1024, _BLOCK_BYTES)) for row in rows)

    @property
    def _tools(self) -> str:
        return f"{self.target.abilities.root}/tools"

    def _limit_in_words(self) -> str:
        limit = "--batch-mb" if self._batch_mb else "half of its free space; see --batch-mb"
        return f"and {self.target.name} may hold {_mb(self.most_bytes)} ({limit})."


def _on_disk(path: Path, size_bytes: int, folders: set[Path]) -> int:
    """Return what a file takes in whole blocks, with those of its folders that are new."""
    known = len(folders)
    if path.parent not in folders:
        folders.update(path.parents)
    return (-(-size_bytes // _BLOCK_BYTES) + len(folders) - known) * _BLOCK_BYTES


def _mb(size_bytes: int) -> str:
    return f"{size_bytes / 1e6:,.4g} MB"
