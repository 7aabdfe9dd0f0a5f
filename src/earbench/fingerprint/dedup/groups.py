"""Joining duplicates into groups, without judging every pair of a large one."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import closing

from earbench.fingerprint.dedup.alignment import Alignment
from earbench.fingerprint.dedup.pairs import Pair
from earbench.fingerprint.dedup.peak_comparison import is_audible
from earbench.fingerprint.dedup.searching import EDGE_S, Shortlist, StoredTrack
from earbench.fingerprint.dedup.stretches import Stretch, within
from earbench.fingerprint.dedup.verdicts import FEWEST_PEAKS, Judge
from earbench.fingerprint.store.storage import Storage


class Groups:
    """Track ids in groups, each of which starts as one track.

    Small differences add up along a chain of duplicates, as when each is cut a little shorter than
    the last. So no member may differ anywhere from its group's first track, the anchor.
    """

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._groups: dict[int, list[int]] = {}
        self._on_anchor: defaultdict[int, Alignment] = defaultdict(Alignment)

    def of(self, track_id: int) -> list[int]:
        """Return a track's group, anchor first."""
        return self._groups.setdefault(track_id, [track_id])

    def anchor_of(self, track_id: int) -> int:
        """Return the track that stands for a track's group."""
        return self.of(track_id)[0]

    def are_apart(self, pair: Pair) -> bool:
        """Say whether a pair's tracks are in different groups."""
        return self.anchor_of(pair.track) != self.anchor_of(pair.other)

    def join(self, pair: Pair) -> bool:
        """Make one group of those of two duplicates, if all agree. Say whether they are in one."""
        if not self.are_apart(pair):
            return True
        moving, staying, bridge = pair.track, pair.other, Alignment.of(pair.match)
        if self._rank(moving) > self._rank(staying):
            moving, staying, bridge = staying, moving, bridge.reversed()
        group = self.of(staying)
        onward = self._on_anchor[moving].reversed().then(bridge).then(self._on_anchor[staying])
        moved = {x: self._on_anchor[x].then(onward) for x in self.of(moving)}
        for member, alignment in moved.items():
            is_judged = (member, group[0]) == (moving, staying)
            if not is_judged and self._judge.differ_somewhere(member, group[0], alignment):
                return False
        group += moved
        self._groups.update(dict.fromkeys(moved, group))
        self._on_anchor.update(moved)
        return True

    def join_duplicates(self, pairs: Iterable[Pair]) -> list[Pair]:
        """Judge those pairs that would join two groups, and return the ones that did."""
        return [
            pair
            for pair in pairs
            if self.are_apart(pair) and self._judge.are_duplicates(pair) and self.join(pair)
        ]

    def _rank(self, track_id: int) -> tuple[int, int]:
        """The larger group keeps its anchor, or else the older one."""
        return len(self.of(track_id)), -self.anchor_of(track_id)


def join_hidden_copies(
    storage: Storage,
    holders: Mapping[int, list[Stretch]],
    groups: Groups,
) -> list[Pair]:
    """Find duplicates among tracks that hold little but common stretches, given by track.

    In the index such a track's copy may be hidden by other holders: a jingle by the programmes
    that play it. So one track of each group is compared with the others in a shortlist. Return the
    pairs that joined groups.
    """
    leaders = {}
    for track_id in sorted(holders):
        group = groups.anchor_of(track_id)
        if group not in leaders and (track := StoredTrack.read(storage, track_id)):
            is_own = is_audible(track.peaks) & ~within(track.peaks, holders[track_id], EDGE_S)
            if is_own.sum() < FEWEST_PEAKS <= len(track.peaks):
                leaders[group] = track.entry.track.duration, track_id
    if len(leaders) < 2:
        return []
    joining = []
    with closing(Shortlist()) as shortlist:
        # Shortest first, so that a jingle's copies meet before the tracks that hold more arrive.
        for _, track_id in sorted(leaders.values()):
            if not (track := StoredTrack.read(storage, track_id)):
                continue
            found = track.search("judged", among=shortlist)
            if joined := groups.join_duplicates(found):
                joining += joined
            else:
                shortlist.add(track)
    return joining
