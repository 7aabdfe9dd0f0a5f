"""Finding the annotation files in a folder.

A folder of labels or results also holds other things: audio, read-me files, a tool's settings and
logs. Music collections give each piece as a table and as MIDI, and speech recognisers write one
transcript as JSON, SRT and WebVTT. Only one of such forms is read.
"""

import logging
import os
import re
from collections.abc import Callable
from pathlib import Path

from earbench.errors import EarbenchError
from earbench.formats.corpus.recordings import is_audio_name, is_table_name, recording_name
from earbench.formats.reading import read_annotations
from earbench.support.folders import files_under

# `review` puts this before the ending of a label table, for its corrected copy.
CORRECTED = ".corrected"
_log = logging.getLogger(__name__)

_is_document = re.compile(
    r"(?:readme|licen[cs]e|copying|changelog|citation)(?:\..*)?|(?:sources|requirements|notes)\.txt",
    re.IGNORECASE,
).fullmatch
# The content of these files can look like events, so their names alone exclude them.
_is_never_events = re.compile(
    r".*\.schema\.json|~\$.*|.*_(?:spec|cnn)_features\.csv|birdnet[._].*params.*|.*\.log",
    re.IGNORECASE,
).fullmatch
_is_settings_or_log = re.compile(
    r"species_list\.txt|.*_summary\.txt|config\.(?:txt|json)"
    r"|(?:.*[._-])?(?:params|parameters|settings)\.(?:txt|csv|json|ini|ya?ml)"
    r"|(?:.*[._-])?(?:recordings|features)(?:[._-].*)?\.jsonl\.gz"  # lhotse's lists of audio
    r"|(?:.*error[._-])?log\.(?:txt|csv)",
    re.IGNORECASE,
).fullmatch
# Pictures, documents, code, checksums, and what audio editors keep beside a recording.
_is_other_kind = re.compile(
    r"\.(?:png|jpe?g|gif|svg|tiff?|webp|pdf|html?|md|rst|py|sh|r|ipynb|ya?ml|toml|ini|cfg|md5|sha\d*"
    r"|err|bak|asd|pkf|pk|sfk|reapeaks|aup3?|ds_store)$|~$",
    re.IGNORECASE,
).search
_has_rows_of_times = re.compile(
    rb"^(?:Selection\t|(?:[^\t,;\n]*[\t,;])?[\d.]+[\t,; ][\d.]+(?:[\t,;\r]|$))", re.MULTILINE
).search
_HEAD_BYTES = 4096
# Of several forms of one file, a table is preferred to any of these, and these in this order.
_LATER_ENDINGS = (".jams", ".jamz", ".eaf", ".svl", ".ctm", ".srt", ".vtt", ".mid", ".midi", ".gz")


def is_side_file(name: str) -> bool:
    """Whether a name is that of the settings or logs that tools write beside their results."""
    name = name.replace("\\", "/").rpartition("/")[2]
    return bool(_is_never_events(name) or _is_settings_or_log(name))


def without_corrections(paths: list[Path]) -> list[Path]:
    """Leave out each copy that `review` has corrected, if its original is among the paths."""
    copies = [path for path in paths if path.stem.endswith(CORRECTED)]
    stems = {path.with_suffix("") for path in paths} if copies else set()
    doubles = {x for x in copies if x.with_name(x.stem.removesuffix(CORRECTED)) in stems}
    return [path for path in paths if path not in doubles] if doubles else paths


def find_annotation_files(
    folder: str | os.PathLike[str], *, warn: Callable[[str], object] = _log.warning
) -> list[Path]:
    """List the files under a folder that may hold annotations.

    A file that is named like a document or a tool's settings is listed only if it clearly holds
    events. If that is uncertain, it is left out and `warn` is called.
    """
    files = without_corrections(files_under(folder))
    tables = [x for x in files if is_table_name(x.name) and not _is_never_events(x.name)]
    unlikely = [path for path in tables if _is_document(path.name) or is_side_file(path.name)]
    if unlikely:
        recorded = {recording_name(path) for path in files if is_audio_name(path.name)}
        unlikely = [path for path in unlikely if recording_name(path) not in recorded]
    skipped = {path for path in unlikely if not _holds_events(path, warn)}
    return _without_other_forms([path for path in tables if path not in skipped], warn)


def passed_over(folder: str | os.PathLike[str]) -> dict[str, Path]:
    """Return the files that may hold annotations but have an unknown ending, by recording.

    Check these before concluding that a recording has no labels or no results.
    """
    return {
        recording_name(path.with_suffix(".txt")): path
        for path in files_under(folder)
        if not is_table_name(path.name) and may_hold_annotations(path.name)
        if not path.exists() or path.stat().st_size
    }


def may_hold_annotations(name: str) -> bool:
    """Whether a file of this name could hold annotations, in a known format or not."""
    is_other = _is_other_kind(name) or is_audio_name(name) or _is_document(name)
    return not (is_other or is_side_file(name))


def describe_passed_over(path: str | os.PathLike[str]) -> str:
    """Say why a file in a folder was not read, and what to do."""
    return (
        f"{path} was not read, as its ending is not that of an annotation file. If "
        "`earbench munging` can read it, end its name with .txt; if not, save it as CSV. If it "
        "holds no events, move it out of the folder."
    )


def _holds_events(path: Path, warn: Callable[[str], object]) -> bool:
    try:
        read = read_annotations(path)
    except EarbenchError:
        is_doubtful = False
        if path.is_file() and os.access(path, os.R_OK):
            with path.open("rb") as file:
                is_doubtful = bool(_has_rows_of_times(file.read(_HEAD_BYTES)))
    else:
        events = read.events
        # Prose such as "3 sites" reads as an onset with a label, and settings as a single event.
        is_timed = (events.end > events.start).any() or (
            read.format == "onsets" and not any(events.label)
        )
        if is_timed and not (read.format == "jsonl" and len(events) == 1):
            return True
        is_doubtful = bool(len(events))
    if is_doubtful:
        warn(
            f"{path} is left out, as its name is that of notes or settings, but it may hold "
            "labels. If it does, rename it or give it by itself."
        )
    return False


def _without_other_forms(files: list[Path], warn: Callable[[str], object]) -> list[Path]:
    """Of files that differ only in their endings, keep the tables, or else the first other form."""
    if not any(map(_rank, files)):
        return files
    by_recording: dict[str, list[Path]] = {}
    for path in files:
        if ".uem" not in path.name.lower():  # a UEM adds to the labels beside it
            by_recording.setdefault(recording_name(path), []).append(path)
    kept_for: dict[Path, Path] = {}
    for group in by_recording.values():
        best = min(group, key=_rank)
        kept_for |= {path: best for path in group if _rank(path) > _rank(best)}
    if kept_for:
        left_out, kept = next(iter(kept_for.items()))
        more = f" So are {len(kept_for) - 1:,} more." if len(kept_for) > 1 else ""
        warn(
            f"{left_out} is left out, as {kept.name} beside it is about the same recording.{more} "
            "To read such files, give them a folder of their own, or a glob in a suite."
        )
    return [path for path in files if path not in kept_for]


def _rank(path: Path) -> int:
    ending = path.suffix.lower()
    return _LATER_ENDINGS.index(ending) + 1 if ending in _LATER_ENDINGS else 0
