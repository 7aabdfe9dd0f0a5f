"""Putting together the result of `dedup`, from the comparisons that the catalogue holds."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, replace

from earbench.fingerprint.dedup.groups import Groups, join_hidden_copies
from earbench.fingerprint.dedup.hubs import Hubs, link_to_hubs, links_of_passages
from earbench.fingerprint.dedup.outdated import find_outdated
from earbench.fingerprint.dedup.pairs import Pair, Saved, load, reachable
from earbench.fingerprint.dedup.stretches import Stretch
from earbench.fingerprint.dedup.verdicts import FEWEST_PEAKS, Judge
from earbench.fingerprint.search.occurrences import Match
from earbench.fingerprint.store.catalogue import Entry, Track
from earbench.fingerprint.store.storage import Storage


@dataclass(frozen=True)
class Overlap:
    """`match` is heard in `track`. It is full if the two are the same throughout."""

    track: Track
    match: Match
    is_full: bool


@dataclass(frozen=True)
class Duplicates:
    """Groups of tracks that are wholly the same, and overlaps, each from one side.

    Where many tracks hold one passage, each has an overlap with only one of the others.
    """

    groups: list[list[Track]]
    overlaps: list[Overlap]
    # These have too little sound to be judged, unless their files are identical.
    too_short: list[Track]
    # These are left out, since their files are gone or have other content than was stored.
    missing: list[Track]
    changed: list[Track]


def collect_duplicates(storage: Storage, chosen: set[int]) -> Duplicates:
    """Confirm the saved overlaps of the `chosen` tracks, and group those that are the same."""
    with storage.catalogue.transaction():
        entries = {entry.id: entry for entry in storage.catalogue.entries()}
        saved = load(storage.catalogue)
    copies = Counter(entry.digest for entry in entries.values())
    paired = _tracks_of(saved.pairs) | saved.common.keys()
    paired |= {entry.id for entry in entries.values() if copies[entry.digest] > 1}
    missing, changed = find_outdated(entries.values(), worth_reading=paired)
    hubs = link_to_hubs(storage, entries.keys() - missing - changed, saved)
    newly_paired = (_tracks_of(hubs.links) & entries.keys()) - paired
    changed |= find_outdated([entries[x] for x in newly_paired], worth_reading=newly_paired)[1]
    present = {x: entry for x, entry in entries.items() if x not in missing and x not in changed}

    groups, full, partial = _judge(storage, present, saved, hubs, chosen)
    grouped = {track_id for group in groups for track_id in group}
    judged = chosen | grouped
    relevant = judged | _tracks_of(x for x in saved.pairs + hubs.links if x.touches(judged))

    def tracks(ids: Iterable[int]) -> list[Track]:
        return [entries[track_id].track for track_id in sorted(ids)]

    in_order = [sorted(tracks(group), key=lambda track: track.path) for group in groups]
    alone = tracks((chosen & present.keys()) - grouped)
    return Duplicates(
        groups=sorted(in_order, key=lambda group: group[0].path),
        overlaps=_overlaps(full, partial, present),
        too_short=[track for track in alone if track.peaks < FEWEST_PEAKS],
        missing=tracks(missing & relevant),
        changed=tracks(changed & relevant),
    )


def _judge(
    storage: Storage, present: Mapping[int, Entry], saved: Saved, hubs: Hubs, chosen: Set[int]
) -> tuple[list[list[int]], list[Pair], list[Pair]]:
    """Return the groups of the chosen tracks, and the full and the partial pairs to list."""
    links, pairs = (
        [pair for pair in some if pair.track in present and pair.other in present]
        for some in (hubs.links, saved.pairs)
    )
    shared = [pair for pair in pairs if pair.role == "shared"]
    judge = Judge(storage, present, pairs)
    groups = Groups(judge)
    identical = groups.join_duplicates(_identical_files(present.values(), chosen))
    full: list[Pair] = []
    partial: list[Pair] = []
    for pair in sorted(shared, key=lambda pair: sorted(pair.both)):
        if pair.touches(chosen):
            (full if judge.are_duplicates(pair) and groups.join(pair) else partial).append(pair)
    matched = {pair.both for pair in full}
    full += [pair for pair in identical if pair.both not in matched]

    # Of all other pairs, only as many are judged as it takes to complete the groups.
    others = links + [pair for pair in shared if pair.may_be_full and not pair.touches(chosen)]
    others += [pair for pair in pairs if pair.role == "near"]
    reached = reachable(chosen, others + full)
    full += groups.join_duplicates(pair for pair in others if pair.track in reached)
    holdings = _holdings(saved.common, links + shared, hubs.ids, reached & present.keys())
    full += join_hidden_copies(storage, holdings, groups)

    already = {pair.both for pair in partial}
    partial += [
        pair
        for pair in links_of_passages(chosen, hubs.ids, links, partial + full)
        if groups.are_apart(pair) and pair.both not in already
    ]
    wanted = {group[0]: group for group in map(groups.of, chosen) if len(group) > 1}
    full = [pair for pair in full if groups.anchor_of(pair.track) in wanted]
    return list(wanted.values()), full, partial


def _holdings(
    common: Mapping[int, list[Stretch]], pairs: list[Pair], hub_ids: Set[int], wanted: Set[int]
) -> dict[int, list[Stretch]]:
    """Return, by track, the stretches that it knows to be common or that it shares with a hub."""
    holdings = {track_id: list(common[track_id]) for track_id in common.keys() & wanted}
    for pair in pairs:
        for hub in pair.both & hub_ids & wanted:
            holder = pair.partner_of(hub)
            holdings.setdefault(holder, []).append(pair.stretch_of(holder))
    return holdings


def _tracks_of(pairs: Iterable[Pair]) -> set[int]:
    return {track_id for pair in pairs for track_id in (pair.track, pair.other)}


def _identical_files(entries: Iterable[Entry], chosen: Set[int]) -> list[Pair]:
    """Identical files are duplicates even if they are too short or too plain to recognise."""
    firsts: dict[bytes, Entry] = {}
    pairs = []
    for entry in sorted(entries, key=lambda entry: entry.id not in chosen):
        if entry.digest and (first := firsts.setdefault(entry.digest, entry)) is not entry:
            length = round(first.track.duration, 3)
            match = Match("", "", 0.0, length, 0.0, length, 1.0, 0.0, 0.0, entry.track.peaks)
            pairs.append(Pair(first.id, entry.id, match, may_be_full=True))
    return pairs


def _overlaps(full: list[Pair], partial: list[Pair], entries: Mapping[int, Entry]) -> list[Overlap]:
    """Name the tracks of the pairs, and keep one side of each."""
    by_pair: defaultdict[tuple[int, int], list[Overlap]] = defaultdict(list)
    for pairs, is_full in ((full, True), (partial, False)):
        for pair in pairs:
            other = entries[pair.other].track
            match = replace(pair.match, path=other.path, identifier=other.identifier)
            overlap = Overlap(entries[pair.track].track, match, is_full)
            by_pair[pair.track, pair.other].append(overlap)
    overlaps: list[Overlap] = []
    for older, newer in {(min(both), max(both)) for both in by_pair}:
        # Either track may have found the other. Keep the more complete result.
        found = max(by_pair[older, newer], by_pair[newer, older], key=_completeness)
        overlaps += [overlap for overlap in found if overlap.is_full] or found
    overlaps.sort(key=lambda overlap: (overlap.track.path, overlap.match.path, overlap.match.start))
    return overlaps


def _completeness(overlaps: list[Overlap]) -> tuple[bool, float]:
    # Rounded up to 2 s, so that the older track's result stands unless the other is clearly longer.
    seconds = sum(overlap.match.end - overlap.match.start for overlap in overlaps)
    return any(overlap.is_full for overlap in overlaps), math.ceil(seconds / 2)
