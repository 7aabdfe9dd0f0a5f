"""Printing `fingerprint query --format log` as CSV that a spreadsheet opens."""

import codecs
import csv
import sys
from collections.abc import Sequence
from dataclasses import astuple, fields
from datetime import timedelta

from earbench.commands.fingerprint.music_log import LogLine, MusicLog
from earbench.commands.fingerprint.queries import Query
from earbench.fingerprint import Match
from earbench.formats.spreadsheets import spreadsheet_safe


class LogPrinter:
    """Prints the lines of a music log as they come."""

    def __init__(self, start_time: str | None) -> None:
        self._log = MusicLog(start_time)
        self._has_header = False

    def matches(self, query: Query, matches: Sequence[Match]) -> None:
        """Print the answer to a query. If nothing matched, the log has only its header."""
        writer = csv.writer(sys.stdout, lineterminator="\n")
        if not self._has_header:
            self._has_header = True
            sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)  # type: ignore[union-attr]
            if not sys.stdout.isatty():
                # Without this mark, Excel does not read the file as UTF-8.
                sys.stdout.write(codecs.BOM_UTF8.decode())
            writer.writerow(field.name for field in fields(LogLine))
        writer.writerows(map(_cell, astuple(line)) for line in self._log.lines(query, matches))
        sys.stdout.flush()


def _cell(value: object) -> object:
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return spreadsheet_safe(value) if isinstance(value, str) else value
