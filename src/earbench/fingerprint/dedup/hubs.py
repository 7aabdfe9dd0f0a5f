"""Pairing each holder of a common passage with one track, the passage's hub.

Tracks are taken oldest first. One whose common passages are in earlier hubs is linked to those,
and one with a passage that no hub has becomes a hub. The hubs are chosen afresh in every run, from
the tracks whose files are there, so nothing depends on one that is gone. Saved links only spare
searches.
"""

import zlib
from collections import defaultdict
from collections.abc import Set
from contextlib import closing
from dataclasses import dataclass, field, replace

from earbench.core.events import Mask
from earbench.fingerprint.dedup.pairs import HubSearch, Pair, Saved, keep, keep_hub_search
from earbench.fingerprint.dedup.searching import (
    EDGE_S,
    EVERY,
    NEAREST,
    AllBut,
    Shortlist,
    StoredTrack,
)
from earbench.fingerprint.dedup.stretches import Stretch, within
from earbench.fingerprint.store.storage import Storage

# Fewer peaks than this, about a second, are no passage.
_FEWEST_PEAKS = 10


@dataclass
class Hubs:
    """The hubs' ids, and the pairs that tie the other holders to them."""

    ids: set[int] = field(default_factory=set)
    links: list[Pair] = field(default_factory=list)


def link_to_hubs(storage: Storage, present: Set[int], saved: Saved) -> Hubs:
    """Choose hubs among the tracks that are `present`, and link the other holders to them."""
    saved_pairs: defaultdict[int, list[Pair]] = defaultdict(list)
    for pair in saved.pairs:
        saved_pairs[pair.track].append(pair)
    hubs, passages = Hubs(), {}
    with closing(Shortlist()) as shortlist:
        for track_id in sorted(saved.common.keys() & present):
            if not (track := StoredTrack.read(storage, track_id)):
                continue
            is_common = within(track.peaks, saved.common[track_id], EDGE_S)
            known = [x for x in saved_pairs[track_id] if x.role == "link" and x.other in hubs.ids]
            links, is_left = _cover(track, is_common, known)
            if hubs.ids and is_left.sum() >= _FEWEST_PEAKS:
                found = track.search("link", is_common, among=shortlist)
                more, is_left = _cover(track, is_left, found)
                keep(storage.catalogue, more)
                links += more
            hubs.links += links
            if is_left.sum() >= _FEWEST_PEAKS:
                hubs.ids.add(track_id)
                shortlist.add(track)
                passages[track_id] = is_left

    linked_to = {pair.other for pair in hubs.links}
    for hub_id, passage in passages.items():
        if hub := StoredTrack.read(storage, hub_id):
            known = [pair for pair in saved_pairs[hub_id] if pair.role == "holder"]
            holders = _other_holders(hub, passage, known, saved.hub_searches.get(hub_id))
            hubs.links += holders
            if hub_id not in linked_to and not any(pair.other in present for pair in holders):
                hubs.links += _nearest_holders(hub, passage, present)
    return hubs


def links_of_passages(
    chosen: Set[int], hub_ids: Set[int], links: list[Pair], more_pairs: list[Pair]
) -> list[Pair]:
    """Return the links of the chosen tracks, and those of the other holders of their passages."""
    held: defaultdict[int, set[Stretch]] = defaultdict(set)
    for pair in links + more_pairs:
        for hub in pair.both & hub_ids:
            if pair.partner_of(hub) in chosen:
                held[hub].add(pair.stretch_of(hub))

    def is_wanted(link: Pair) -> bool:
        hub = link.other if link.role == "link" else link.track
        start, end = link.stretch_of(hub)
        return any(min(end, last) - max(start, first) > EDGE_S for first, last in held[hub])

    return [link for link in links if link.touches(chosen) or is_wanted(link)]


def _cover(track: StoredTrack, wanted: Mask, pairs: list[Pair]) -> tuple[list[Pair], Mask]:
    """Choose the pairs, oldest track first, that cover wanted peaks. Return those left too."""
    chosen = []
    for pair in sorted(pairs, key=lambda pair: (pair.other, pair.match.start)):
        is_covered = within(track.peaks, [pair.stretch_of(pair.track)], 2 * EDGE_S)
        if (wanted & is_covered).sum() >= _FEWEST_PEAKS:
            chosen.append(pair)
            wanted = wanted & ~is_covered
    return chosen, wanted


def _other_holders(
    hub: StoredTrack,
    passage: Mask,
    known: list[Pair],
    earlier: HubSearch | None,
) -> list[Pair]:
    """Find the holders that may not know their passage to be common.

    They are among the tracks that were never compared, or only before the hub was stored.
    """
    hub_id, catalogue = hub.entry.id, hub.storage.catalogue
    digest = zlib.crc32(passage.tobytes())
    until = earlier.until if earlier and earlier.peaks_digest == digest else 0
    # Tracks whose files are missing are searched too, since they may come back.
    statement = "SELECT id FROM tracks WHERE id > ? AND id != ? AND ifnull(compared_until, 0) < ?"
    unaware = {track_id for (track_id,) in catalogue.run(statement, until, hub_id, hub_id)}
    holders = known if until else []
    if unaware:
        others = AllBut(unaware.__contains__)
        holders = holders + hub.search("holder", passage, effort=EVERY, excluded=others)
        keep_hub_search(catalogue, hub_id, HubSearch(digest, max(unaware)), holders)
    return holders


def _nearest_holders(hub: StoredTrack, passage: Mask, present: Set[int]) -> list[Pair]:
    """Find a partner for a hub that has none, as when its passage is faint in the first hub."""
    others = AllBut(lambda track_id: track_id in present and track_id != hub.entry.id)
    return hub.search("holder", passage, effort=replace(NEAREST, most_at_once=1), excluded=others)
