"""When a recording began, from its name, from AudioMoth's header or from GUANO.

A time is what the recorder's clock showed. It is never moved to another time zone.
"""

import re
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

from earbench.audio.headers import wave_chunks

# Such as 20240501_050000, 20240501T0500, 2024-05-01 05:00:00 or 2024-05-01 alone.
_MOMENT = re.compile(
    r"(?<!\d)(?P<year>19[6-9]\d|20\d\d)(?P<joint>[-_./]?)(?P<month>\d\d)(?P=joint)(?P<day>\d\d)"
    r"(?:(?:[-_T $.]|_-_|__)?(?P<hour>\d\d|\d(?=:))[-_:.h]?(?P<minute>\d\d)"
    r"(?:[-_:.m]?(?P<second>\d\d))?)?(?!\d)(?: ?(?P<half>[AP]M)\b)?",
    re.ASCII | re.IGNORECASE,
)
_AUDIOMOTH = re.compile(rb"Recorded at (\d\d:\d\d:\d\d) (\d\d)/(\d\d)/(\d{4})")
_GUANO = re.compile(rb"^[ \t]*Timestamp[ \t]*:(.*)", re.MULTILINE)
_MOST_HEADER_BYTES = 1 << 20
# A recorder whose clock was never set counts from the start of this year.
_UNSET_YEAR = 1970


def moment_in(text: str) -> date | None:
    """Return the first date and time in a text that has the year first, or else its first date."""
    days = []
    for match in _MOMENT.finditer(text):
        with suppress(ValueError):
            days.append(day := date(*(int(match[part]) for part in ("year", "month", "day"))))
            if match["hour"]:
                hour, minute, second = (int(match[x] or 0) for x in ("hour", "minute", "second"))
                if match["half"]:
                    hour = hour % 12 + 12 * (match["half"].upper() == "PM")
                return datetime(day.year, day.month, day.day, hour, minute, second)
    return days[0] if days else None


def start_of(name: str, audio: Path | None) -> date | None:
    """Return when a recording began, as a `datetime` if its time of day is known too."""
    moment = moment_in(name.replace("\\", "/").rpartition("/")[2])
    if audio and not isinstance(moment, datetime):
        moment = _in_header(audio) or moment
    return moment if moment and moment.year != _UNSET_YEAR else None


def _in_header(audio: Path) -> date | None:
    # Whoever reads its sound reports a recording that cannot be opened.
    with suppress(OSError), audio.open("rb") as file:
        chunks = wave_chunks(file, (b"guan", b"LIST"), _MOST_HEADER_BYTES)
        guano = _GUANO.search(chunks.get(b"guan", b""))
        if guano and (moment := moment_in(guano[1].decode(errors="replace"))):
            return moment
        if comment := _AUDIOMOTH.search(chunks.get(b"LIST", b"")):
            clock, day, month, year = (part.decode() for part in comment.groups())
            return moment_in(f"{year}-{month}-{day} {clock}")
    return None


def time_values(moment: date | None) -> dict[str, str | int]:
    """Return the `date`, `month` and `hour` of a moment, as far as they are known."""
    if moment is None:
        return {}
    values: dict[str, str | int] = {"date": f"{moment:%Y-%m-%d}", "month": f"{moment:%Y-%m}"}
    return values | {"hour": moment.hour} if isinstance(moment, datetime) else values
