"""`fingerprint query --format log`: matches as the lines of a broadcaster's music log."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import MAXYEAR, datetime, timedelta
from functools import cache
from pathlib import Path

from earbench.audio.tags import read_tags
from earbench.commands.fingerprint.queries import Query
from earbench.errors import EarbenchError
from earbench.fingerprint import Match
from earbench.metadata.times import start_of


@dataclass(frozen=True)
class LogLine:
    """One playing of a track. The fields are the log's columns, and times are in whole seconds."""

    clock_time: datetime | None
    start: timedelta
    end: timedelta
    duration: timedelta
    title: str
    artist: str
    album: str
    score: int
    track_start: timedelta
    track: str
    recording: str


class MusicLog:
    """Gives matches their titles and clock times.

    `start_time` says when the recording began. Without it, each recording's name or header may.
    """

    def __init__(self, start_time: str | None = None) -> None:
        self._began = None if start_time is None else _parse_start_time(start_time)
        self._tags_of = cache(read_tags)

    def lines(self, query: Query, matches: Sequence[Match]) -> Iterator[LogLine]:
        """Yield a line for each match that has ended, in order of time."""
        began = self._began or _start_of_recording(query.path)
        for match in sorted(matches, key=lambda match: match.start):
            if match.ongoing:
                continue
            start, end = _whole(query.offset + match.start), _whole(query.offset + match.end)
            tags = self._tags_of(match.path)
            yield LogLine(
                clock_time=began + start if began else None,
                start=start,
                end=end,
                duration=end - start,
                title=tags.title or Path(match.path).stem,
                artist=tags.artist,
                album=tags.album,
                score=round(match.score),
                track_start=_whole(match.reference_start),
                track=match.path,
                recording="standard input" if query.path == "-" else query.path,
            )


def _parse_start_time(text: str) -> datetime:
    for pattern in ("%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M"):
        with suppress(ValueError):
            moment = datetime.strptime(text.replace("T", " "), pattern)
            # In the last year that there is, later clock times could not be written.
            if moment.year < MAXYEAR:
                return moment
    raise EarbenchError(
        f'--start-time {text}: give a date and a time with no zone, as in "2026-03-02 06:00".'
    )


def _start_of_recording(path: str) -> datetime | None:
    moment = None if path == "-" else start_of(path, Path(path))
    return moment if isinstance(moment, datetime) else None


def _whole(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))
