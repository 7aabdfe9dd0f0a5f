"""Recognising a file of transcripts by its content, and finding such files in a folder."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, dropwhile
from pathlib import Path, PurePath
from typing import Any

from earbench.errors import EarbenchError
from earbench.formats.containers.compression import unpacked
from earbench.formats.containers.json_text import values_by_line
from earbench.formats.corpus.folders import may_hold_annotations
from earbench.formats.corpus.recordings import is_audio_name, recording_name
from earbench.formats.fields.columns import NO_COLUMN, how_to_name
from earbench.formats.reading import read_bytes
from earbench.formats.tables.table import Row
from earbench.formats.tables.workbooks import is_workbook, read_sheets
from earbench.formats.text import decode_with_encoding, lines_of
from earbench.formats.transcripts import kaldi
from earbench.formats.transcripts.model import Transcripts, Utterance, require_distinct
from earbench.formats.transcripts.records import (
    Fields,
    is_header,
    records_of,
    table_in,
    utterances_in,
)
from earbench.formats.transcripts.whole import text_in, timed_text
from earbench.support.folders import files_under

# Of several forms of one transcript, the first of these is read.
_ENDINGS = (".txt", ".json", ".jsonl", ".srt", ".vtt", ".tsv", ".csv", ".xlsx", ".trn", ".lab")
_MOST_BYTES = 2 << 30
# Not [music] or {laughter}, with which a plain transcript may begin.
_is_json = re.compile(r'\s*(?:\{\s*["}]|\[\s*(?:\{|"|\]\s*$))').match


def read_transcripts(
    path: Path,
    *,
    columns: Mapping[str, str] | None = None,
    is_heard: bool = False,
    has_ids: bool | None = None,
) -> Transcripts:
    """Read a file, with the Kaldi data folder that it may be in. See `parse_transcripts`."""
    read = parse_transcripts(
        read_bytes(path), str(path), columns=columns, is_heard=is_heard, has_ids=has_ids
    )
    if read.format == "kaldi" and path.name == "text":
        return replace(read, utterances=kaldi.with_data_folder([*read.utterances], path.parent))
    return read


def parse_transcripts(
    content: bytes,
    name: str,
    *,
    columns: Mapping[str, str] | None = None,
    is_heard: bool = False,
    has_ids: bool | None = None,
) -> Transcripts:
    """Read transcripts in any known format.

    `is_heard` says that they are a recogniser's. `has_ids` says whether each line of plain text
    begins with an id. If that is None, the lines themselves decide.
    """
    columns = columns or {}
    content = unpacked(content, name, most_bytes=_MOST_BYTES)
    if is_workbook(content):
        rows = next(iter(read_sheets(content, name).values()), [])
        table = list(dropwhile(lambda row: not is_header(row[1], columns), rows))
        if not table:
            raise _no_header(name)
        return _read_table(iter(table), name, columns, is_heard)
    text, is_unicode = decode_with_encoding(content, name)
    read = _read_text(text, name, columns, is_heard, has_ids)
    if is_unicode or text.isascii():
        return read
    note = (
        f"{name}: it is not Unicode, and was read as Windows-1252. If its words are misspelt, "
        "save it as UTF-8."
    )
    return replace(read, notes=[note])


def find_transcript_files(folder: Path) -> list[Path]:
    """List the files under a folder that hold transcripts, with one form of each."""
    files = files_under(folder)
    # Such corpora keep lists of speakers, books and words beside their transcripts.
    if listings := [path for path in files if kaldi.is_named_as_listing(path.name)]:
        return listings
    recorded = {recording_name(path) for path in files if is_audio_name(path.name)}
    chosen: dict[str, Path] = {}
    for ending in _ENDINGS:
        for path in files:
            if path.name.lower().removesuffix(".gz").endswith(ending):
                about = recording_name(path)
                if about in recorded or may_hold_annotations(path.name):
                    chosen.setdefault(about, path)
    return sorted(chosen.values(), key=lambda path: path.parts)


def _read_text(
    text: str, name: str, columns: Mapping[str, str], is_heard: bool, has_ids: bool | None
) -> Transcripts:
    ending = PurePath(name.lower().removesuffix(".gz")).suffix
    if kaldi.is_named_as_listing(name) and columns.get("file") != NO_COLUMN:
        return Transcripts(kaldi.parse_listing(text, name), "kaldi", is_listing=True)
    if ending == ".trn":
        return Transcripts(kaldi.parse_trn(text, name), "trn", is_listing=True)
    if _is_json(text) or ending == ".json":
        return _read_json(text, name, columns, is_heard)
    if timed := timed_text(text, name):
        return _whole(*timed, name)
    if rows := table_in(text, name, columns):
        return _read_table(rows, name, columns, is_heard)
    if ending == ".csv" and "|" in text.lstrip().partition("\n")[0]:
        return _read_ljspeech(text, name)
    if "file" in columns:
        has_ids = columns["file"] != NO_COLUMN
    if has_ids is None:
        has_ids = kaldi.looks_like_listing(text)
    if text.strip():
        if ending in (".srt", ".vtt"):
            raise EarbenchError(f"{name}: these subtitles have no cue with times. Save them again.")
        if ending in (".csv", ".jsonl") or (ending == ".tsv" and not _has_two_columns(text)):
            raise _no_header(name)
    if has_ids or (ending == ".tsv" and "\t" in text):
        return Transcripts(kaldi.parse_listing(text, name), "kaldi", is_listing=True)
    return _whole(text, "plain", name)


def _whole(text: str, file_format: str, name: str) -> Transcripts:
    return Transcripts([Utterance(recording_name(name), text)], file_format, is_listing=False)


def _has_two_columns(text: str) -> bool:
    return all(line.rstrip().count("\t") <= 1 for line in lines_of(text))


def _no_header(name: str) -> EarbenchError:
    return EarbenchError(
        f"{name}: no columns of recordings and of words are recognised. Give it a header with "
        f"`file` and `text`, or name them with {how_to_name('text')}."
    )


def _read_table(
    rows: Iterator[Row], name: str, columns: Mapping[str, str], is_heard: bool
) -> Transcripts:
    header, records = records_of(rows, name)
    fields = Fields.among(header, columns, is_heard=is_heard, where=name)
    if _names_recordings(fields):
        return Transcripts(utterances_in(records, fields, name), "table", is_listing=True)
    if not (fields.text and fields.start):
        raise _no_header(name)
    return _whole(text_in([record[fields.text] for _, record in records]), "table", name)


def _names_recordings(fields: Fields) -> bool:
    """The timed pieces of one recording may be numbered, as Whisper's segments are."""
    return bool(fields.file or (fields.id and not (fields.start and fields.id.lower() == "id")))


def _read_json(text: str, name: str, columns: Mapping[str, str], is_heard: bool) -> Transcripts:
    values = values_by_line(text, name)
    if (first := next(values, None)) is None:
        if not text.strip():
            raise EarbenchError(f"{name}: it is empty, which is not JSON. Save it again.")
        return _whole("", "json", name)
    keys = list(first[1]) if isinstance(first[1], dict) else []
    fields = Fields.among(keys, columns, is_heard=is_heard, where=name)
    records: list[tuple[int, Any]] = list(chain([first], values))
    # A recogniser's answer for one recording may have an id of its own.
    is_lone_answer = len(records) == 1 and not fields.file and ".jsonl" not in name.lower()
    is_piece = "recording_id" not in keys and not _names_recordings(fields)
    has_words = bool(fields.text and isinstance(first[1][fields.text], str))
    is_named = (fields.file or fields.id) and not (is_piece or is_lone_answer)
    if is_named and (has_words or len(records) > 1):
        return Transcripts(utterances_in(records, fields, name), "manifest", is_listing=True)
    try:
        pieces = [x[fields.text] if has_words and _has(x, fields.text) else x for _, x in records]
        return _whole(text_in(pieces), "json", name)
    except EarbenchError as error:
        raise EarbenchError(f"{name}: {error}") from None


def _has(value: Any, key: str | None) -> bool:
    return isinstance(value, dict) and key in value


def _read_ljspeech(text: str, name: str) -> Transcripts:
    """Each line is id|text, and may end with |the text with its numbers spelt out."""
    rows = [(at, line.split("|")) for at, line in enumerate(lines_of(text), 1) if line.strip()]
    if not all(2 <= len(cells) <= 3 for _, cells in rows):
        raise _no_header(name)
    utterances = [Utterance(cells[0].strip(), cells[-1] or cells[1]) for _, cells in rows]
    require_distinct(utterances, [line for line, _ in rows], name)
    return Transcripts(utterances, "ljspeech", is_listing=True)
