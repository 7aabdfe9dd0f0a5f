"""Deciding which paths, from two lists, mean the same recording.

Paths are compared from the file's name upwards, without known suffixes, and the longest shared tail
wins. Above that tail the folders differ. They may be unrelated roots (`truth/x` and `out/x` are one
recording) or different sites (`north/x` and `south/x` are two). A folder counts as a site if the
other list also has a folder of that name at that depth.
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
"""The last parts of a path, from the file upwards."""
Folders = frozenset[tuple[int, str]]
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


class _SharedTail:
    """Paths that share a tail, indexed by the folders above it, as there may be thousands."""

    def __init__(self, paths: list[_Path], depth: int) -> None:
        self.paths, self.depth = paths, depth
        self._by_folder: dict[str, list[_Path]] = {}
        for path in paths:
            for folder in set(path.parts[depth : depth + 2]):
                self._by_folder.setdefault(folder, []).append(path)
        self.sites = {(depth, path.parts[depth]) for path in paths if len(path.parts) > depth}
        self.has_bare_tail = any(len(path.parts) == depth for path in paths)

    def nearest(self, path: _Path) -> list[_Path]:
        """Narrow the paths by the next two folders: north/labels/x is not about south/audio/x."""
        groups = (self._by_folder.get(each, []) for each in path.parts[self.depth :][:2])
        narrower = [group for group in groups if len(group) < len(self.paths)]
        return list(dict.fromkeys(chain.from_iterable(narrower))) or self.paths


class RecordingIndex:
    """Recordings, to be looked up by any path that means one of them."""

    def __init__(self, names: Iterable[str]) -> None:
        self._paths = _parse_all(names)
        self._folders = _folders_of(self._paths)
        self._by_tail: dict[Tail, list[_Path]] = {}
        self._shared_tails: dict[Tail, _SharedTail] = {}
        for path in self._paths:
            for depth in range(1, len(path.parts) + 1):
                self._by_tail.setdefault(path.parts[:depth], []).append(path)

    def find(self, name: str) -> str | None:
        """Return the recording that `name` means, as it was given. Raise if several fit."""
        match = self._match(_parse(name), frozenset(), {})
        return match.given if match else None

    def _match(
        self, path: _Path, own_folders: Folders, has_all_sites: dict[Tail, bool]
    ) -> _Path | None:
        """Return the recording that a path means, given the folders of the list that it is from.

        `has_all_sites` caches, for each tail, whether that list has every folder found above the
        tail here.
        """
        depth = 0
        while depth < len(path.parts) and path.parts[: depth + 1] in self._by_tail:
            depth += 1
        if not depth:
            return None
        candidates = self._by_tail[tail := path.parts[:depth]]
        if len(candidates) > 1 and depth < len(path.parts):
            if (group := self._shared_tails.get(tail)) is None:
                group = self._shared_tails[tail] = _SharedTail(candidates, depth)
            if tail not in has_all_sites:
                has_all_sites[tail] = group.sites <= own_folders
            candidates = group.nearest(path)
            is_elsewhere = has_all_sites[tail] or _is_at_other_site(
                path, group.paths[0], depth, self._folders
            )
            if candidates is group.paths and is_elsewhere and not group.has_bare_tail:
                return None
        if depth < len(path.parts) and all(
            depth < len(candidate.parts)
            and (
                _is_at_other_site(path, candidate, depth, self._folders)
                or _is_at_other_site(candidate, path, depth, own_folders)
            )
            for candidate in candidates
        ):
            return None
        return _only_match(path, candidates)


def _parse_all(names: Iterable[str]) -> list[_Path]:
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(name.replace("\\", "/"), name)
    return [_parse(name) for name in spellings.values()]


def _folders_of(paths: list[_Path]) -> Folders:
    parents = {path.parts[1:] for path in paths}
    return frozenset(place for parent in parents for place in enumerate(parent, 1))


def _is_at_other_site(
    path: _Path, candidate: _Path, depth: int, candidate_folders: Folders
) -> bool:
    """Whether `path` is in a folder that the candidate's list has, but the candidate is not in."""
    sites = enumerate(path.parts[depth:], depth)
    return any(place in candidate_folders and place[1] not in candidate.parts for place in sites)


def _only_match(path: _Path, candidates: list[_Path]) -> _Path:
    """Choose among equally near candidates, or raise if that is impossible."""
    if len(candidates) == 1:
        return candidates[0]
    if len(path.parts) > 1:
        candidates = [each for each in candidates if each.parts == path.parts] or candidates
    if len({each.parts for each in candidates}) == 1:
        candidates = [each for each in candidates if not each.contradicts(path)] or candidates
    candidates = [each for each in candidates if each.given == path.given] or candidates
    if len(candidates) > 1:
        raise _ambiguity(path, candidates)
    return candidates[0]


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
    has_all_sites: dict[Tail, bool] = {}
    matched_by: dict[_Path, list[_Path]] = {}
    for path in paths:
        if match := index._match(path, folders, has_all_sites):
            matched_by.setdefault(match, []).append(path)
    joined = {}
    for match, matching in matched_by.items():
        if len(matching) > 1:
            # Two spellings of the very same recording would count its events twice.
            depths = {_shared_depth(match, each) for each in matching}
            alike = [each for each in matching if not each.contradicts(match)]
            if len(depths) > 1 or len({each.parts for each in alike}) < len(alike):
                raise _ambiguity(match, matching)
            matching = [_only_match(match, _SharedTail(matching, depths.pop()).nearest(match))]
        joined[matching[0].given.replace("\\", "/")] = match.given
    return {other: joined[key] for other in others if (key := other.replace("\\", "/")) in joined}


def _shared_depth(one: _Path, other: _Path) -> int:
    pairs = zip(one.parts, other.parts, strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _ambiguity(path: _Path, candidates: Sequence[_Path]) -> EarbenchError:
    shown = " or ".join(candidate.given for candidate in candidates[:4])
    more = f", or {len(candidates) - 4:,} more" if len(candidates) > 4 else ""
    return EarbenchError(
        f"The recording {path.given} is ambiguous: it may be {shown}{more}. Use the same "
        "subfolders on both sides, or give each recording a name of its own."
    )
