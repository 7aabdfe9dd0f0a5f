"""What `dedup` keeps in the catalogue's `overlaps` table: pairs of tracks, and notes on tracks."""

import json
from collections import defaultdict
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, Self

from earbench.errors import EarbenchError
from earbench.fingerprint.dedup.stretches import Stretch
from earbench.fingerprint.search.occurrences import Match
from earbench.fingerprint.store.catalogue import Catalogue, DamagedIndexError

# Why a pair is kept:
# - shared: the tracks share something that is not common. Such a pair is always listed.
# - near:   they share only common passages, but may be duplicates.
# - link:   the other track is the hub of a common passage of this one.
# - holder: this track is a hub, and the other holds its passage.
# - judged: only to remember whether the tracks' files agree.
Role = Literal["shared", "near", "link", "holder", "judged"]

# A note has one of these in place of another track. No track has such an id, so versions of
# earbench that know no notes pass over them.
_COMMON, _HUB_SEARCH = 0, -1


@dataclass(frozen=True)
class Pair:
    """The track `other` is heard in `track`. The match has no path, since files may move."""

    track: int
    other: int
    match: Match
    # Whether the match is long enough for the two to be duplicates.
    may_be_full: bool
    role: Role = "shared"
    files_agree: bool | None = None

    @classmethod
    def parse(cls, track: int, other: int, text: str) -> Self:
        """Read a row of the table."""
        facts = json.loads(text)
        match, role = Match(**facts["match"]), facts.get("role", "shared")
        return cls(track, other, match, facts["is_full"], role, facts.get("files_agree"))

    @property
    def text(self) -> str:
        """The JSON of its row."""
        facts = {"match": vars(self.match), "is_full": self.may_be_full, "role": self.role}
        if self.files_agree is not None:
            facts["files_agree"] = self.files_agree
        return json.dumps(facts)

    @property
    def both(self) -> frozenset[int]:
        """The two tracks, in no order."""
        return frozenset((self.track, self.other))

    def stretch_of(self, track_id: int) -> Stretch:
        """Return where the match is in one of the two tracks."""
        if track_id == self.track:
            return self.match.start, self.match.end
        return self.match.reference_start, self.match.reference_end

    def touches(self, track_ids: Container[int]) -> bool:
        """Say whether either track is one of these."""
        return self.track in track_ids or self.other in track_ids

    def partner_of(self, track_id: int) -> int:
        """Return the one of the two tracks that is not this one."""
        return self.other if track_id == self.track else self.track


@dataclass(frozen=True)
class HubSearch:
    """A hub has looked for the holders of the peaks with this digest, up to the track `until`."""

    peaks_digest: int
    until: int


@dataclass(frozen=True)
class Saved:
    """The whole table. The notes are by track."""

    pairs: list[Pair]
    common: dict[int, list[Stretch]]
    hub_searches: dict[int, HubSearch]


def reachable(starts: Iterable[int], pairs: Iterable[Pair]) -> set[int]:
    """Return the tracks that a chain of pairs ties to any of the `starts`, and those too."""
    partners = defaultdict(list)
    for pair in pairs:
        partners[pair.track].append(pair.other)
        partners[pair.other].append(pair.track)
    reached = set(starts)
    waiting = list(reached)
    while waiting:
        new = set(partners[waiting.pop()]) - reached
        reached |= new
        waiting += new
    return reached


def load(catalogue: Catalogue) -> Saved:
    """Read all that was saved, oldest first."""
    saved = Saved([], {}, {})
    for track, other, text in catalogue.run("SELECT * FROM overlaps ORDER BY rowid"):
        try:
            if other == _COMMON:
                saved.common[track] = [(start, end) for start, end in json.loads(text)]
            elif other == _HUB_SEARCH:
                saved.hub_searches[track] = HubSearch(**json.loads(text))
            else:
                saved.pairs.append(Pair.parse(track, other, text))
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedIndexError.of(catalogue.path, "a comparison cannot be read") from error
    return saved


def replace_all(
    catalogue: Catalogue, track_id: int, pairs: Iterable[Pair], common: list[Stretch]
) -> None:
    """Within a transaction, put a track's new comparison in place of all that was saved for it."""
    catalogue.run("DELETE FROM overlaps WHERE track = ?", track_id)
    _insert(catalogue, pairs)
    if common:
        _note(catalogue, track_id, _COMMON, common)


def keep(catalogue: Catalogue, pairs: list[Pair]) -> None:
    """Save more pairs. With a read-only index, the work is only done again next time."""
    if pairs:
        with suppress(EarbenchError), catalogue.transaction(write=True):
            _insert(catalogue, pairs)


def keep_hub_search(catalogue: Catalogue, hub: int, search: HubSearch, holders: list[Pair]) -> None:
    """Save all of a hub's holders and how far it has looked, if the index can be written."""
    with suppress(EarbenchError), catalogue.transaction(write=True):
        statement = "DELETE FROM overlaps WHERE track = ? AND json_extract(json, '$.role') = ?"
        catalogue.run(statement, hub, "holder")
        _insert(catalogue, holders)
        _note(catalogue, hub, _HUB_SEARCH, vars(search))


def _insert(catalogue: Catalogue, pairs: Iterable[Pair]) -> None:
    for pair in pairs:
        catalogue.run("INSERT INTO overlaps VALUES (?, ?, ?)", pair.track, pair.other, pair.text)


def _note(catalogue: Catalogue, track_id: int, kind: int, facts: Any) -> None:
    catalogue.run("DELETE FROM overlaps WHERE track = ? AND other = ?", track_id, kind)
    catalogue.run("INSERT INTO overlaps VALUES (?, ?, ?)", track_id, kind, json.dumps(facts))
