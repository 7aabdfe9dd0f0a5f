"""Files of a folder that are other forms of the file beside them.

Collections of music give each piece as a table and as MIDI, and recognisers write one transcript as
JSON, SRT and WebVTT. Reading them all would count each event several times.
"""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from earbench.formats.corpus.recordings import recording_name

# A file with any other ending comes before all of these.
_LATER_ENDINGS = (".jams", ".jamz", ".eaf", ".svl", ".ctm", ".srt", ".vtt", ".mid", ".midi", ".gz")


def without_twins(files: list[Path], warn: Callable[[str], object]) -> list[Path]:
    """Of files that differ only in their endings, keep the tables, or else the first other form."""
    if not any(map(_rank, files)):
        return files
    namesakes: dict[str, list[Path]] = defaultdict(list)
    for path in files:
        if ".uem" not in path.name.lower():  # which adds to the labels beside it
            namesakes[recording_name(path)].append(path)
    kept_for: dict[Path, Path] = {}
    for group in namesakes.values():
        best = min(group, key=_rank)
        kept_for |= {path: best for path in group if _rank(path) > _rank(best)}
    if kept_for:
        twin, kept = next(iter(kept_for.items()))
        more = f" So are {len(kept_for) - 1:,} more." if len(kept_for) > 1 else ""
        warn(
            f"{twin} is left out, as {kept.name} beside it is about the same recording.{more} To "
            "read such files, give them a folder of their own, or a glob in a suite."
        )
    return [path for path in files if path not in kept_for]


def _rank(path: Path) -> int:
    ending = path.suffix.lower()
    return _LATER_ENDINGS.index(ending) + 1 if ending in _LATER_ENDINGS else 0
