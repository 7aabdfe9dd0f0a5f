"""Joining the ranges of a UEM, or of `score --annotated FILE`, to the truth's recordings."""

from collections import defaultdict

from earbench.commands.score.source import Source
from earbench.errors import EarbenchError, some
from earbench.formats.corpus.ranges import Edges, ListedRanges, shared_ranges
from earbench.formats.corpus.recordings import tell_apart
from earbench.formats.yaml_files import shown_path


def limit_to_ranges(true: Source, listed: ListedRanges, *, exhaustive: bool) -> None:
    """Limit the truth to the listed ranges.

    A table with rows for many recordings has none for a recording without events. So there, a
    recording that only has ranges is added to the truth.
    """
    path = shown_path(listed.files[0] if len(listed.files) == 1 else listed.files[0].parent)
    ranges: dict[str, Edges] = defaultdict(tuple)
    if listed.common:
        ranges = dict.fromkeys(true.recordings, listed.common)
    names = tell_apart(list(listed.by_recording))
    for name, edges in zip(names, listed.by_recording.values(), strict=True):
        ranges[name.replace("\\", "/")] += edges

    pairs = true.pair(ranges, lone_ones_match=True)
    if not pairs:
        raise EarbenchError(
            f"{path} has ranges for {some(ranges, 3)}, but the truth is about "
            f"{some(true.short(true.recordings), 3)}. Name the recordings alike."
        )
    limited = set(pairs.values())
    if whole := true.short(name for name in true.recordings if name not in limited):
        true.notes.append(f"{path} has no range for {some(whole)}, so all their time is judged.")
    quiet = [name for name in ranges if name not in pairs]
    if quiet and (exhaustive or true.names_recordings):
        true.notes.append(
            f"{path} has ranges for recordings that the truth does not name. They count as having "
            f"no events ({len(quiet):,}): {some(quiet)}."
        )
        pairs |= {name: name for name in quiet}

    joined: dict[int, Edges] = defaultdict(tuple)
    for theirs, ours in pairs.items():
        joined[true.recordings.setdefault(ours, len(true.recordings))] += ranges[theirs]
    for number, edges in joined.items():
        true.annotated[number] = shared_ranges(true.annotated.get(number), edges) or edges
