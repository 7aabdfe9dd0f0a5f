"""SubRip (SRT) and WebVTT subtitles. Each cue is an event, and its text is the label."""

import html
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from earbench.errors import EarbenchError
from earbench.formats.annotations import Annotations
from earbench.formats.fields.known_fields import interpret_known
from earbench.formats.tables.table import Row, Table
from earbench.formats.text import lines_of, quoted

_TIME = r"(?:(\d{1,6}):)?([0-5]?\d):([0-5]?\d)(?:[.,](\d{1,9}))?"
_timing = re.compile(rf"{_TIME}\s*-->\s*{_TIME}(?:\s|$)").match
_is_webvtt = re.compile(r"\s*WEBVTT(?:\s|$)").match
_has_timing = re.compile(r"^[ \t]*\d[\d:.,]*+[ \t]*-->[ \t]*\d+:", re.MULTILINE).search
_seems_timing = re.compile(r"[-\d][\d:.,\s]*+-+>").match
_starts_other_block = re.compile(r"(?:WEBVTT|NOTE|STYLE|REGION)(?:\s|$)").match
_voice = re.compile(r"<v(?:\.[^\s<>]*)?\s+([^<>]*)>").search
_WEBVTT_MARKUP = re.compile(r"<rt>[^<]*</rt>|<[^<>]*>")
# SRT has no escapes, so anything else in angle brackets, such as <unk>, is text.
_SRT_MARKUP = re.compile(r"</?(?:[biu]|font(?:\s[^<>]*)?)>|\{\\[^{}]*\}", re.IGNORECASE)
_HEAD_CHARACTERS = 512


@dataclass(slots=True)
class _Cue:
    """A line of times, and the lines up to the next one."""

    line: int
    times: re.Match[str] | None
    """None for the lines above the first cue."""
    lines: list[str] = field(default_factory=list)


def parse(text: str, name: str, columns: Mapping[str, str]) -> Annotations | None:
    """Read SRT and WebVTT subtitles.

    Each cue is an event, and its text without markup is the label. A WebVTT voice becomes the extra
    column `speaker`.
    """
    has_cue = "-->" in text[:_HEAD_CHARACTERS] and _has_timing(text, 0, _HEAD_CHARACTERS)
    if not (_is_webvtt(text) or has_cue):
        return None
    is_webvtt = bool(_is_webvtt(text)) or "\nWEBVTT" in text[:_HEAD_CHARACTERS]
    table = Table.from_rows(name, ("start", "end", "text"), _rows(text, name, is_webvtt))
    if len(table.header) > 3:
        table.header[3] = "speaker"
    return interpret_known(table, columns, "webvtt" if is_webvtt else "srt", label="text")


def _rows(text: str, name: str, is_webvtt: bool) -> Iterator[Row]:
    for cue, is_last in _cues(text, name):
        if cue.times is None:
            continue
        parts = cue.times.groups()
        cells = [_seconds(*parts[:4]), _seconds(*parts[4:])]
        if is_webvtt:
            marked = _webvtt_text(cue, name, is_last)
            cells.append(html.unescape(_WEBVTT_MARKUP.sub("", marked)).replace("\0", ""))
            if voice := _voice(marked):
                cells.append(voice[1])
        else:
            cells.append(_SRT_MARKUP.sub("", _srt_text(cue, name, is_last)))
        cells[2] = " ".join(cells[2].split())
        yield cue.line, cells


def _cues(text: str, name: str) -> Iterator[tuple[_Cue, bool]]:
    """Yield each cue, and whether it is the last."""
    cue = _Cue(0, None)
    for number, line in enumerate(map(str.strip, lines_of(text)), 1):
        if ">" in line and (times := _timing(line)):
            yield cue, False
            cue = _Cue(number, times)
        elif ">" in line and ":" in line and _seems_timing(line):
            raise EarbenchError(
                f"{name}, line {number}: {quoted(line)} is not a cue's times. Write them as "
                "00:01:02.500 --> 00:01:04.000."
            )
        else:
            cue.lines.append(line)
    yield cue, True


def _srt_text(cue: _Cue, name: str, is_last: bool) -> str:
    filled = [at for at, line in enumerate(cue.lines) if line]
    if not is_last and filled and cue.lines[filled[-1]].isdecimal():
        is_own_text = filled == [0] and len(cue.lines) > 1
        if not is_own_text:
            filled.pop()  # the next cue's number
    for at in filled[1:]:
        if cue.lines[at].isdecimal() and not cue.lines[at - 1]:
            raise _without_times(cue, at, name)
    return " ".join(cue.lines[at] for at in filled)


def _webvtt_text(cue: _Cue, name: str, is_last: bool) -> str:
    lines = cue.lines
    # YouTube begins a cue's text with a line that holds only a space.
    first = 1 if len(lines) > 2 and not lines[0] and lines[1] and not lines[-1] else 0
    if first and _starts_other_block(lines[1]):
        first = 0
    end = lines.index("", first) if "" in lines[first:] else len(lines)
    for at in range(end + 1, len(lines)):
        starts_block = lines[at] and not lines[at - 1]
        names_next_cue = at == len(lines) - 1 and not is_last
        if starts_block and not names_next_cue and not _starts_other_block(lines[at]):
            raise _without_times(cue, at, name)
    return " ".join(lines[first:end])


def _without_times(cue: _Cue, at: int, name: str) -> EarbenchError:
    return EarbenchError(
        f"{name}, line {cue.line + at + 1}: {quoted(cue.lines[at])} begins a cue that has no "
        "times. Add them, or remove the empty line above it."
    )


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> str:
    return f"{int(hours or 0) * 3600 + int(minutes) * 60 + int(seconds)}.{fraction or 0}"
