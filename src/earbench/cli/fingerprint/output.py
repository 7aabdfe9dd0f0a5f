"""What the `fingerprint` commands print. CSV and JSON have Olaf's columns."""

import csv
import json
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from earbench.cli.shared.messages import say
from earbench.commands.fingerprint.queries import Query
from earbench.errors import ExitCode
from earbench.fingerprint import Match, Outcome, Stats, Track

if TYPE_CHECKING:
    from earbench.fingerprint import Duplicates

_QUERY_COLUMNS = ("query_index", "total_queries", "query_path", "query_offset")
_NO_MATCH = Match("", "0", 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0)
# Olaf's CSV has no column to say that a match goes on, so its row has no end.
_NO_STOPS = {"query_stop": None, "reference_stop": None}
_ACTIONS = {"stored": "store", "replaced": "replace", "unchanged": "skip", "failed": "error"}


class Printer:
    """Prints rows as they come, in the format `csv`, `json`, `jsonl` or `human`."""

    def __init__(self, output_format: str, verb: str = "stored") -> None:
        # What Olaf calls `human`, the other commands call `text`.
        self._format = "human" if output_format == "text" else output_format
        self._verb = verb
        self._has_header = False
        self._last_query = self._files_done = 0
        self.exit_code = ExitCode.OK

    def complain(self, message: str) -> None:
        """Report a problem that does not stop the command."""
        say(f"Error: {message}")
        self.exit_code = ExitCode.BAD_INPUT

    def matches(self, query: Query, matches: Sequence[Match]) -> None:
        """Print the answer to a query, which may be that nothing matched."""
        if self._format == "human":
            self._timeline(query, matches)
        elif self._format == "jsonl":
            self._rows(_event(query, match) for match in matches)
        elif self._format == "json":
            items = [_match_columns(match) | _ongoing(match) for match in matches]
            self._rows([_query_columns(query) | {"matches": items}])
        else:
            self._rows(
                _query_columns(query) | _match_columns(match) | (_NO_STOPS if match.ongoing else {})
                for match in matches or [_NO_MATCH]
            )

    def outcome(self, total: int, outcome: Outcome) -> None:
        """Print what became of a file. For people this is progress, and so goes to stderr."""
        self._files_done += 1
        track = outcome.track or Track(outcome.path, "", 0.0, 0)
        if outcome.error:
            self.complain(outcome.error)
        if self._format != "human":
            row = {
                "action": _ACTIONS[outcome.status],
                "file_index": self._files_done,
                "file_total": total,
                "audio_identifier": outcome.path,
                "internal_id": _identifier(track.identifier),
                "fingerprints": track.peaks,
                "audio_seconds": round(track.duration, 3),
                "cpu_seconds": round(outcome.cpu_s, 3),
                "fingerprints_per_second": _ratio(track.peaks, track.duration),
                "realtime_factor": _ratio(track.duration, outcome.cpu_s),
            }
            self._rows([row])
        elif not outcome.error:
            status = outcome.status.replace("stored", self._verb)
            note = f", the same file as {track.path}" if track.path != outcome.path else ""
            if track.peaks < 10:
                note += ", too short or too plain to be recognised"
            say(
                f"{self._files_done}/{total} {status} {outcome.path} ({track.duration:.1f} s{note})"
            )

    def sum_up(self, outcomes: Sequence[Outcome]) -> None:
        """Say how many files were stored, skipped and so on."""
        if self._format == "human" and len(outcomes) > 1:
            counts = Counter(outcome.status.replace("stored", self._verb) for outcome in outcomes)
            say(f"{len(outcomes):,} files: {', '.join(f'{n:,} {x}' for x, n in counts.items())}.")

    def duplicates(self, found: "Duplicates") -> None:
        """Print groups of full duplicates, and partial overlaps."""
        if self._format == "human":
            _describe(found)
            return
        group_of = {track.path: n for n, group in enumerate(found.groups, 1) for track in group}
        paths = dict.fromkeys(overlap.track.path for overlap in found.overlaps)
        numbers = {path: number for number, path in enumerate(paths, 1)}
        rows = []
        for overlap in found.overlaps:
            path = overlap.track.path
            query = Query(numbers[path], len(numbers), path)
            rows.append(
                (
                    _query_columns(query) | _match_columns(overlap.match)
                    if self._format == "csv"
                    else _event(query, overlap.match)
                )
                | {
                    "relation": "duplicate" if overlap.is_full else "overlap",
                    "group": group_of[path] if overlap.is_full else None,
                }
            )
        if self._format == "json":
            groups = [[track.path for track in group] for group in found.groups]
            unjudged = {
                kind: [track.path for track in getattr(found, kind)]
                for kind in ("too_short", "missing", "changed")
            }
            self._rows([{"groups": groups, "matches": rows, **unjudged}])
        elif rows or self._format == "jsonl":
            self._rows(rows)
        else:
            print(",".join([*_QUERY_COLUMNS, *_match_columns(_NO_MATCH), "relation", "group"]))

    def stats(self, folder: str, stats: Stats, tracks: Sequence[Track] | None) -> None:
        """Print how much an index holds, and its tracks if they are given."""
        # Imported here, since it would make a short query a tenth slower.
        from earbench.report.words import plural

        hours = stats.duration / 3600
        if self._format == "json":
            listing = {} if tracks is None else {"list": list(map(vars, tracks))}
            self._rows([{"index": folder} | vars(stats) | listing])
            return
        for track in tracks or ():
            print(f"{track.identifier:>10}  {track.duration:9.1f} s  {track.path}")
        rate = f" ({stats.size_bytes / 1e6 / hours:.2f} MB an hour)" if hours >= 0.1 else ""
        print(f"Index:     {folder} (format version {stats.format_version})")
        print(f"Tracks:    {stats.tracks}")
        print(f"Duration:  {stats.duration:.1f} s ({hours:.2f} hours)")
        print(f"Peaks:     {stats.peaks}")
        segments = plural(stats.segments, "segment")
        print(f"Size:      {stats.size_bytes / 1e6:.2f} MB{rate} in {segments}")

    def _timeline(self, query: Query, matches: Sequence[Match]) -> None:
        if query.number != self._last_query:
            self._last_query = query.number
            print(f"{query.path}:")
        if not matches:
            print(f"  no match from {_clock(query.offset)}" if query.offset else "  no match")
        for match in sorted(matches, key=lambda match: match.start):
            start, end = (_clock(query.offset + time) for time in (match.start, match.end))
            notes = [f"from {_clock(match.reference_start)}", f"score {match.score:.0f}"]
            if abs(match.speed - 1) >= 0.001:
                notes.append(f"speed {match.speed - 1:+.1%}")
            if abs(match.pitch_cents) >= 2:
                notes.append(f"pitch {match.pitch_cents:+.0f} cents")
            until = "and going on" if match.ongoing else f"to {end}"
            print(f"  {start} {until}  {match.path} ({', '.join(notes)})")
        sys.stdout.flush()

    def _rows(self, rows: Iterable[dict[str, Any]]) -> None:
        for row in rows:
            if self._format != "csv":
                print(json.dumps(row))
                continue
            writer = csv.writer(sys.stdout, lineterminator="\n")
            if not self._has_header:
                writer.writerow(row)
                self._has_header = True
            writer.writerow(_cell(name, value) for name, value in row.items())
        sys.stdout.flush()


def _query_columns(query: Query) -> dict[str, Any]:
    return dict(zip(_QUERY_COLUMNS, query, strict=True))


def _match_columns(match: Match) -> dict[str, Any]:
    return {
        "match_count": match.count,
        "query_start": match.start,
        "query_stop": match.end,
        "path": match.path,
        "match_identifier": _identifier(match.identifier),
        "reference_start": match.reference_start,
        "reference_stop": match.reference_end,
    }


def _event(query: Query, match: Match) -> dict[str, Any]:
    return {
        "file": query.path,
        "start": round(query.offset + match.start, 3),
        "end": round(query.offset + match.end, 3),
        "label": match.path,
        "score": match.score,
        "reference_start": match.reference_start,
        "reference_end": match.reference_end,
        "speed": match.speed,
        "pitch_cents": match.pitch_cents,
    } | _ongoing(match)


def _ongoing(match: Match) -> dict[str, bool]:
    return {"ongoing": True} if match.ongoing else {}


def _describe(found: "Duplicates") -> None:
    for number, group in enumerate(found.groups, 1):
        print(f"Duplicates, group {number}:")
        for track in group:
            print(f"  {track.path} ({_clock(track.duration)})")
    for overlap in found.overlaps:
        match = overlap.match
        if not overlap.is_full:
            print("Overlap:")
            for path, start, end in (
                (overlap.track.path, match.start, match.end),
                (match.path, match.reference_start, match.reference_end),
            ):
                print(f"  {_clock(start)} to {_clock(end)}  {path}")


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"


def _identifier(text: str) -> int | str:
    is_plain_number = (
        text.isascii() and text.isdigit() and len(text) < 16 and str(int(text)) == text
    )
    return int(text) if is_plain_number else text


def _ratio(amount: float, seconds: float) -> float | None:
    return round(amount / seconds, 1) if seconds else None


def _cell(column: str, value: object) -> object:
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, str) and value != "-" and value.startswith(tuple("=+-@\t\r")):
        # A spreadsheet would take it for a formula.
        return f"./{value}" if column == "query_path" else f"'{value}"
    return value
