"""Listings with an id and then the words on each line: Kaldi's `text`, LibriSpeech's `.trans.txt`.

Kaldi's data folder adds `utt2spk` (the speakers), `segments` (where in its recording each utterance
lies) and `wav.scp` (the recordings' files).
"""

import math
import re
from collections.abc import Iterator
from pathlib import Path, PurePath

from earbench.errors import EarbenchError
from earbench.formats.corpus.recordings import is_audio_name
from earbench.formats.reading import read_bytes
from earbench.formats.text import decode, lines_of, quoted
from earbench.formats.transcripts.model import Utterance, require_distinct

# Not a word, a time of day, an amount or an ordinal, with which a line of prose may begin.
_is_like_id = re.compile(r"(?!\d+(?:st|nd|rd|th|s)$)(?=.*[\d_/])[\w/\\.@+-]*\w:?").fullmatch
_is_hyphenated = re.compile(r"\w+(?:-\w+)+:?").fullmatch
# Among so many lines of prose, some would begin with the same word.
_ENOUGH_LINES = 50
_trn_line = re.compile(r"(.*)\(([^()\s]+)(?: -?\d+)?\)\s*").fullmatch


def is_named_as_listing(name: str) -> bool:
    """Whether a file's name alone says that each of its lines begins with an id."""
    own = PurePath(name).name.lower().removesuffix(".gz")
    return own == "text" or own.endswith(".trans.txt")


def looks_like_listing(text: str) -> bool:
    """Whether the lines begin with ids, and not with the first words of sentences."""
    rows = [row for _, row in _rows(text)]
    firsts = [row[0] for row in rows]
    distinct = len(set(firsts))
    if distinct * 2 <= len(firsts) or (len(firsts) == 1 and firsts[0].isdecimal()):
        return False
    alike = sum(bool(_is_like_id(first) or is_audio_name(first)) for first in firsts)
    if len(firsts) >= 5:
        alike += sum(bool(_is_hyphenated(x) and not _is_like_id(x)) for x in firsts)
    has_words = sum(len(row) > 1 for row in rows) * 2 > len(rows)
    return alike * 2 > len(firsts) or (has_words and distinct == len(firsts) >= _ENOUGH_LINES)


def parse_listing(text: str, name: str) -> list[Utterance]:
    """Read the lines. An id alone is a recording without speech."""
    rows = list(_rows(text))
    has_colons = all(row[0].endswith(":") for _, row in rows)
    utterances = [
        Utterance(row[0][:-1] if has_colons else row[0], row[1] if len(row) > 1 else "")
        for _, row in rows
    ]
    require_distinct(utterances, [line for line, _ in rows], name)
    if name.lower().endswith(".trans.txt"):
        # LibriSpeech's ids are SPEAKER-CHAPTER-NUMBER.
        return [
            x._replace(speaker=x.name.split("-")[0] if "-" in x.name else None) for x in utterances
        ]
    return utterances


def parse_trn(text: str, name: str) -> list[Utterance]:
    """Read the form of NIST's sclite and of CMU Sphinx, where `(id)` follows the words."""
    utterances, lines = [], []
    for number, line in enumerate(lines_of(text), 1):
        if not line.strip() or line.startswith(";;"):
            continue
        if not (parts := _trn_line(line)):
            raise EarbenchError(f"{name}, line {number}: {quoted(line)} does not end with (id).")
        utterances.append(Utterance(parts[2], re.sub(r"</?s>", "", parts[1]).strip()))
        lines.append(number)
    require_distinct(utterances, lines, name)
    return utterances


def with_data_folder(utterances: list[Utterance], folder: Path) -> list[Utterance]:
    """Add what `utt2spk` and `segments` say, if they are there."""
    speakers, segments = _table(folder / "utt2spk"), _table(folder / "segments")
    if not speakers and not segments:
        return utterances
    completed = []
    for name, text, *_ in utterances:
        # Where speakers are unknown, Kaldi has each utterance be its own.
        speaker = speakers.get(name) if speakers.get(name) != name else None
        audio, excerpt = _segment(segments, name, folder) if segments else (None, None)
        completed.append(Utterance(name, text, speaker, audio, excerpt))
    return completed


def audio_files(folder: Path) -> dict[str, str]:
    """Return the file of each recording in a folder's `wav.scp`. Its commands are never run."""
    files = {}
    for name, entry in _table(folder / "wav.scp").items():
        if entry.endswith("|"):
            program, *words = entry[:-1].split() or [""]
            paths = [word for word in words if is_audio_name(word)]
            program = PurePath(program).name
            only_decodes = program in ("flac", "cat") or (program == "sox" and words[-1:] == ["-"])
            if not only_decodes or len(paths) != 1 or "|" in entry[:-1] or "--skip" in entry:
                raise EarbenchError(
                    f"{folder / 'wav.scp'}: the audio of {name!r} comes from a command, which is "
                    "not run. Save each recording under its id, and name their folder as `audio:`."
                )
            entry = paths[0].strip("'\"")
        files[name] = entry
    return files


def _rows(text: str) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(lines_of(text), 1):
        if (row := line.rstrip().split(None, 1)) and row[0] not in ("#", ";", ";;"):
            yield number, row


def _table(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    rows = _rows(decode(read_bytes(path), str(path)))
    return {row[0]: row[1] for _, row in rows if len(row) > 1}


def _segment(segments: dict[str, str], name: str, folder: Path) -> tuple[str, tuple[float, float]]:
    try:
        audio, first, last = segments[name].split()[:3]
        start, end = float(first), math.inf if float(last) == -1 else float(last)
        if 0 <= start < end:
            return audio, (start, end)
    except (KeyError, ValueError):
        pass
    raise EarbenchError(
        f"{folder / 'segments'}: {name!r} needs a line with its recording, its start and a later "
        "end, in seconds."
    )
