"""Finding the recordings' column when its name is not known. Without it they would be pooled."""

import re

from earbench.formats.corpus.recordings import is_audio_name
from earbench.formats.dialects.base import Reading
from earbench.formats.fields.columns import UNKNOWN_RECORDINGS, how_to_name, key_of

_sounds_like_a_recording = re.compile(
    r"(?:.*(?:(?<!pro)file|path|wav|audio|recording|clip|soundscape|video)|source|rec|url|utterance)"
    r"(?:id|name|stem)?s?|(?:segment|yt|utt|item|sound)(?:id|name)"
).fullmatch
# What was recognised, what was cut out, and the file in which a Raven selection ends.
_is_other_audio = re.compile(
    r"match|^ref|track|song|template|snippet|export|output|^end(?:file|path)"
).search
_is_audioset_segment = re.compile(r"[\w-]{11}_\d+").fullmatch


def find_file_column(reading: Reading) -> None:
    """Take a free column of audio files' names. Warn of any other that may name recordings."""
    if "file" in reading.fields or "file" in reading.chosen or not reading.table.count:
        return
    table = reading.table
    taken = {*reading.fields.values(), *reading.consumed, *reading.classes}
    fitting: list[tuple[bool, int]] = []
    doubtful: list[int] = []
    for index, name in enumerate(table.header):
        key = key_of(name)[:200]
        if index in taken or _is_other_audio(key):
            continue
        is_likely = bool(_sounds_like_a_recording(key))
        last = table.last_cell(index)
        if not (is_likely or (isinstance(last, str) and is_audio_name(last))):
            continue
        values = set(map(str, table.cells(index)))
        is_name = _is_audioset_segment if key == "segmentid" else is_audio_name
        if all(is_audio_name(value) or is_name(value) for value in values):
            fitting.append((not is_likely, index))
        elif len(values - {"", "None"}) > 1:
            doubtful.append(index)
    if fitting:
        is_guess, index = min(fitting)
        if is_guess or len(fitting) > 1:
            table.note(
                f"the column {table.header[index]!r} was taken to name each row's recording. If "
                f"it does not, choose another (or none) with {how_to_name('file')}."
            )
        reading.fields["file"] = index
    elif doubtful:
        table.note(
            f"{UNKNOWN_RECORDINGS}, so all rows are about one. If "
            f"{table.header[doubtful[0]]!r} does, name it with {how_to_name('file')}; "
            "file=none says that none does."
        )
