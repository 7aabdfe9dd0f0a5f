"""Which files of a folder hold annotations."""

import logging
import os
import re
from collections.abc import Callable
from pathlib import Path

from earbench.errors import EarbenchError
from earbench.formats.corpus.recordings import is_audio_name, is_table_name, recording_name
from earbench.formats.corpus.twins import without_twins
from earbench.formats.reading import read_annotations
from earbench.support.folders import files_under

_log = logging.getLogger(__name__)

_is_document = re.compile(
    r"(?:readme|licen[cs]e|copying|changelog|citation)(?:\..*)?|(?:sources|requirements|notes)\.txt",
    re.IGNORECASE,
).fullmatch
# Their content may pass for events, so the name alone decides.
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


def is_side_file(name: str) -> bool:
    """Whether a name is that of the settings or logs that tools write beside their results."""
    name = name.replace("\\", "/").rpartition("/")[2]
    return bool(_is_never_events(name) or _is_settings_or_log(name))


def find_annotation_files(
    folder: str | os.PathLike[str], *, warn: Callable[[str], object] = _log.warning
) -> list[Path]:
    """List the files under a folder that may hold annotations.

    One that is named like a document or a tool's settings must show that it does. If that stays in
    doubt it is left out, and `warn` is told.
    """
    files = files_under(folder)
    tables = [
        path for path in files if is_table_name(path.name) and not _is_never_events(path.name)
    ]
    suspects = [path for path in tables if _is_document(path.name) or is_side_file(path.name)]
    if not suspects:
        return without_twins(tables, warn)
    recorded = {recording_name(path) for path in files if is_audio_name(path.name)}
    skipped = {
        path
        for path in suspects
        if recording_name(path) not in recorded and not _holds_events(path, warn)
    }
    return without_twins([path for path in tables if path not in skipped], warn)


def passed_over(folder: str | os.PathLike[str]) -> dict[str, Path]:
    """Return the files that may hold annotations but have an unknown ending, by their recordings.

    A caller that finds nothing for a recording asks here before it concludes that there is nothing.
    """
    return {
        recording_name(path.with_suffix(".txt")): path
        for path in files_under(folder)
        if not is_table_name(path.name) and may_hold_annotations(path.name) and _has_content(path)
    }


def may_hold_annotations(name: str) -> bool:
    """Whether a file's name leaves open that it holds annotations, in a known format or not."""
    is_other = _is_other_kind(name) or is_audio_name(name) or _is_document(name)
    return not (is_other or is_side_file(name))


def describe_passed_over(path: str | os.PathLike[str]) -> str:
    """Say why a file in a folder was not read, and what to do."""
    return (
        f"{path} was not read, as its ending is not that of an annotation file. If "
        "`earbench munging` can read it, end its name with .txt; if not, save it as CSV. If it "
        "holds no events, move it out of the folder."
    )


def _has_content(path: Path) -> bool:
    return not path.exists() or path.stat().st_size > 0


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
