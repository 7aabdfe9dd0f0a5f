"""Telling when two paths mean one recording.

Paths are compared from the end, without known suffixes, and the longest shared tail wins. Where two
paths part, the folders may be mere roots (`truth/x` and `out/x`) or different places (`north/x` and
`south/x`). They are places if the other side has a folder of that name at that depth.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from earbench.errors import EarbenchError
from earbench.formats.recordings import split_suffixes

Tail = tuple[str, ...]


class _Path(NamedTuple):
    given: str
    parts: Tail
    """From the file's stem up to the root, in one case."""
    stem: str
    suffix: str

    def contradicts(self, other: "_Path") -> bool:
        """Whether the two differ in letter case, or in the kind of audio file."""
        return self.stem != other.stem or len({self.suffix, other.suffix} - {""}) > 1


def _parse(name: str) -> _Path:
    *folders, last = unicodedata.normalize("NFC", name).replace("\\", "/").strip().split("/")
    stem, suffix = split_suffixes(last)
    above = [folder.casefold() for folder in reversed(folders) if folder not in ("", ".")]
    return _Path(name, (stem.casefold(), *above), stem, suffix)


class RecordingIndex:
    """Recordings, to be looked up by any path that means one of them."""

    def __init__(self, names: Iterable[str]) -> None:
        spellings: dict[str, str] = {}
        for name in names:
            spellings.setdefault(name.replace("\\", "/"), name)
        self._paths = [_parse(name) for name in spellings.values()]
        self._by_tail: dict[Tail, list[_Path]] = {}
        self._folders: set[tuple[int, str]] = set()
        for path in self._paths:
            for depth, part in enumerate(path.parts):
                self._by_tail.setdefault(path.parts[: depth + 1], []).append(path)
                self._folders.add((depth, part))

    def find(self, name: str) -> str | None:
        """Return the recording that `name` means, as it was given. Raise if several fit."""
        match = self._match(_parse(name), None)
        return match.given if match else None

    def _match(self, path: _Path, own_side: "RecordingIndex | None") -> _Path | None:
        depth = 0
        while depth < len(path.parts) and path.parts[: depth + 1] in self._by_tail:
            depth += 1
        if not depth:
            return None
        rivals = self._by_tail[path.parts[:depth]]
        if all(self._lie_apart(path, rival, depth, own_side) for rival in rivals):
            return None
        return _single(path, rivals, depth)

    def _lie_apart(
        self, path: _Path, rival: _Path, depth: int, own_side: "RecordingIndex | None"
    ) -> bool:
        if depth in (len(path.parts), len(rival.parts)):
            return False
        return self._has_place_of(path, rival, depth) or (
            own_side is not None and own_side._has_place_of(rival, path, depth)
        )

    def _has_place_of(self, path: _Path, rival: _Path, depth: int) -> bool:
        """Whether `path` is in one of this index's folders, and `rival` is not in it."""
        places = enumerate(path.parts[depth:], depth)
        return any(place in self._folders and place[1] not in rival.parts for place in places)


def _single(path: _Path, rivals: list[_Path], depth: int) -> _Path:
    """Return the one of the rivals, which share `depth` parts with `path`, that it must mean."""
    if len(rivals) > 1:
        if depth == len(path.parts) > 1:
            rivals = [rival for rival in rivals if rival.parts == path.parts] or rivals
        # north/labels/x is about north/audio/x, not south/audio/x.
        near = set(path.parts[depth : depth + 2])
        near -= near.intersection(*(rival.parts for rival in rivals))
        rivals = [each for each in rivals if near & {*each.parts[depth : depth + 2]}] or rivals
        if len({rival.parts for rival in rivals}) == 1:
            rivals = [rival for rival in rivals if not rival.contradicts(path)] or rivals
        rivals = [rival for rival in rivals if rival.given == path.given] or rivals
    if len(rivals) > 1:
        raise _ambiguity(path, rivals)
    return rivals[0]


def join_recordings(names: Iterable[str], others: Iterable[str]) -> dict[str, str]:
    """Map each of `others` that means one of `names` to it. Raise if either side is ambiguous."""
    others = list(others)
    index, other_side = RecordingIndex(names), RecordingIndex(others)
    claims: dict[_Path, list[_Path]] = {}
    for path in other_side._paths:
        if match := index._match(path, other_side):
            claims.setdefault(match, []).append(path)
    joined = {}
    for match, claimants in claims.items():
        if len(claimants) > 1:
            # Two spellings of the very same recording would count its events twice.
            depths = {_shared_depth(match, each) for each in claimants}
            alike = [each for each in claimants if not each.contradicts(match)]
            if len(depths) > 1 or len({each.parts for each in alike}) < len(alike):
                raise _ambiguity(match, claimants)
            claimants = [_single(match, claimants, depths.pop())]
        joined[claimants[0].given.replace("\\", "/")] = match.given
    return {other: joined[key] for other in others if (key := other.replace("\\", "/")) in joined}


def _shared_depth(one: _Path, other: _Path) -> int:
    pairs = zip(one.parts, other.parts, strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _ambiguity(path: _Path, rivals: Sequence[_Path]) -> EarbenchError:
    shown = " or ".join(rival.given for rival in rivals[:4])
    more = f", or {len(rivals) - 4:,} more" if len(rivals) > 4 else ""
    return EarbenchError(
        f"The recording {path.given} is ambiguous: it may be {shown}{more}. Use the same "
        "subfolders on both sides, or give each recording a name of its own."
    )
