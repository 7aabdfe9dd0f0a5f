"""Telling when two paths mean one recording.

Paths are compared from the end, without known suffixes, and the longest shared tail wins. Where two
paths part, the folders may be mere roots (`truth/x` and `out/x`) or different places (`north/x` and
`south/x`). They are places if the other side has a folder of that name at that depth.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain, takewhile
from typing import NamedTuple

from earbench.core.events import Events
from earbench.errors import EarbenchError, suggest
from earbench.formats.annotations import Annotations
from earbench.formats.corpus.recordings import split_by_recording, split_suffixes

# Each tail of a path is kept, which takes memory as the square of its depth.
_MOST_FOLDERS = 64
_LANGUAGE = re.compile(
    r"\.(?:ar|bn|ca|cs|da|de|el|en|eng|es|fa|fi|fr|he|hi|hu|id|it|ja|ko|nl|no|pl|pt|ro|ru|sv|sw|ta|"
    r"th|tr|uk|ur|vi|zh)(?:[-_][A-Za-z0-9]{2,4})?$"
)
_SITE_AND_DATE = re.compile(r"(?<=\d)_(?:COL|COR|SNE|SSW)_\d{8}(?=(?:\.\w+)?$)")

Tail = tuple[str, ...]
Places = frozenset[tuple[int, str]]
"""Folders, each with its distance from the file."""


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
    return _Path(name, (stem.casefold(), *above[:_MOST_FOLDERS]), stem, suffix)


class _Fork:
    """Paths that share a tail, arranged so that thousands of sites need not be tried in turn."""

    def __init__(self, paths: list[_Path], depth: int) -> None:
        self.paths, self.depth = paths, depth
        self._by_folder: dict[str, list[_Path]] = {}
        for path in paths:
            for folder in set(path.parts[depth : depth + 2]):
                self._by_folder.setdefault(folder, []).append(path)
        self.places = {(depth, path.parts[depth]) for path in paths if len(path.parts) > depth}
        self.has_bare_tail = any(len(path.parts) == depth for path in paths)

    def nearest(self, path: _Path) -> list[_Path]:
        """Narrow by the next two folders: north/labels/x is not about south/audio/x."""
        groups = (self._by_folder.get(each, []) for each in path.parts[self.depth :][:2])
        telling = [group for group in groups if len(group) < len(self.paths)]
        return list(dict.fromkeys(chain.from_iterable(telling))) or self.paths


class RecordingIndex:
    """Recordings, to be looked up by any path that means one of them."""

    def __init__(self, names: Iterable[str]) -> None:
        self._paths = _parse_all(names)
        self._folders = _folders_of(self._paths)
        self._by_tail: dict[Tail, list[_Path]] = {}
        self._forks: dict[Tail, _Fork] = {}
        for path in self._paths:
            for depth in range(1, len(path.parts) + 1):
                self._by_tail.setdefault(path.parts[:depth], []).append(path)

    def find(self, name: str) -> str | None:
        """Return the recording that `name` means, as it was given. Raise if several fit."""
        match = self._match(_parse(name), frozenset(), {})
        return match.given if match else None

    def _match(self, path: _Path, own_folders: Places, known: dict[Tail, bool]) -> _Path | None:
        """`own_folders` are those of the path's side; `known` remembers which forks it has."""
        depth = 0
        while depth < len(path.parts) and path.parts[: depth + 1] in self._by_tail:
            depth += 1
        if not depth:
            return None
        rivals = self._by_tail[tail := path.parts[:depth]]
        if len(rivals) > 1 and depth < len(path.parts):
            if (fork := self._forks.get(tail)) is None:
                fork = self._forks[tail] = _Fork(rivals, depth)
            if tail not in known:
                known[tail] = fork.places <= own_folders
            rivals = fork.nearest(path)
            is_elsewhere = known[tail] or _is_elsewhere(path, fork.paths[0], depth, self._folders)
            if rivals is fork.paths and is_elsewhere and not fork.has_bare_tail:
                return None
        if depth < len(path.parts) and all(
            depth < len(rival.parts)
            and (
                _is_elsewhere(path, rival, depth, self._folders)
                or _is_elsewhere(rival, path, depth, own_folders)
            )
            for rival in rivals
        ):
            return None
        return _single(path, rivals)


def _parse_all(names: Iterable[str]) -> list[_Path]:
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(name.replace("\\", "/"), name)
    return [_parse(name) for name in spellings.values()]


def _folders_of(paths: list[_Path]) -> Places:
    parents = {path.parts[1:] for path in paths}
    return frozenset(place for parent in parents for place in enumerate(parent, 1))


def _is_elsewhere(path: _Path, rival: _Path, depth: int, rival_folders: Places) -> bool:
    """Whether `path` is in a folder that the rival's side has too, and the rival is not in it."""
    places = enumerate(path.parts[depth:], depth)
    return any(place in rival_folders and place[1] not in rival.parts for place in places)


def _single(path: _Path, rivals: list[_Path]) -> _Path:
    """Return the one of some equally near rivals that `path` must mean."""
    if len(rivals) > 1:
        if len(path.parts) > 1:
            rivals = [rival for rival in rivals if rival.parts == path.parts] or rivals
        if len({rival.parts for rival in rivals}) == 1:
            rivals = [rival for rival in rivals if not rival.contradicts(path)] or rivals
        rivals = [rival for rival in rivals if rival.given == path.given] or rivals
    if len(rivals) > 1:
        raise _ambiguity(path, rivals)
    return rivals[0]


def events_of_recording(annotations: Annotations, path: str, wanted: str) -> Events:
    """Return the events that a file has for one recording, which it must name."""
    parts = split_by_recording(annotations, path)
    if (found := RecordingIndex(parts).find(wanted)) is None:
        raise EarbenchError(f"{path}: no recording {wanted!r}. {suggest(wanted, parts)}")
    return parts[found]


def join_recordings(names: Iterable[str], others: Iterable[str]) -> dict[str, str]:
    """Map each of `others` that means one of `names` to it. Raise if either side is ambiguous."""
    names, others = list(names), list(others)
    joined = _join(names, others)
    if len(joined) < len(others):
        # Subtitles are named for their language: talk.en.srt is about talk.wav. The soundscape
        # that BirdCLEF 2021's tables call 77 is 77_SSW_20170701.ogg.
        taken = set(joined.values())
        free = [name for name in names if name not in taken]
        left = [other for other in others if other not in joined]
        if plain := _shortened(left):
            joined |= {plain[other]: name for other, name in _join(free, list(plain)).items()}
        elif plain := _shortened(free):
            joined |= {other: plain[name] for other, name in _join(list(plain), left).items()}
    return joined


def _shortened(names: list[str]) -> dict[str, str]:
    """Map names without their language, or site and date, to the whole ones, where one fits."""
    whole: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        if part := _LANGUAGE.search(name) or _SITE_AND_DATE.search(name):
            whole.setdefault(name[: part.start()] + name[part.end() :], []).append(name)
    return {plain: found[0] for plain, found in whole.items() if len(found) == 1}


def _join(names: list[str], others: list[str]) -> dict[str, str]:
    index, paths = RecordingIndex(names), _parse_all(others)
    folders = _folders_of(paths)
    known: dict[Tail, bool] = {}
    claims: dict[_Path, list[_Path]] = {}
    for path in paths:
        if match := index._match(path, folders, known):
            claims.setdefault(match, []).append(path)
    joined = {}
    for match, claimants in claims.items():
        if len(claimants) > 1:
            # Two spellings of the very same recording would count its events twice.
            depths = {_shared_depth(match, each) for each in claimants}
            alike = [each for each in claimants if not each.contradicts(match)]
            if len(depths) > 1 or len({each.parts for each in alike}) < len(alike):
                raise _ambiguity(match, claimants)
            claimants = [_single(match, _Fork(claimants, depths.pop()).nearest(match))]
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
