"""Label tables with a listener's corrections, written beside the originals and never over them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from earbench.commands.calibrate.verdicts import RIGHT, WRONG
from earbench.commands.review.verdict_file import Row, VerdictFile
from earbench.commands.shared.event_files import write_event_file
from earbench.core.events import Event, Events, Mask
from earbench.errors import EarbenchError
from earbench.formats import join_recordings, read_annotations
from earbench.formats.corpus.folders import CORRECTED
from earbench.runs.events import FALSE_ALARM, MISSED
from earbench.scoring.labels import label_key

_SAME_S = 1e-3
_ENDINGS = {"raven": ".txt", "audacity": ".txt", "csv": ".csv"}


@dataclass
class Corrections:
    """Keeps each table's corrected copy in step with the verdicts on a run's mistakes."""

    # The label tables of each recording. Calls that are accepted go into the first.
    tables: Mapping[str, list[Path]]
    verdicts: VerdictFile

    def update(self, recording: str) -> None:
        """Write the corrected copies of a recording's tables."""
        rows = [row for row in self.verdicts.rows() if row.get("mistake")]
        for table in self.tables.get(recording, ()):
            self._write(table, [x for x in rows if table in self.tables.get(x["file"], ())])

    def _write(self, table: Path, rows: list[Row]) -> None:
        read = read_annotations(table)
        events = read.events
        file_format = next((name for name in _ENDINGS if read.format.startswith(name)), "csv")
        path = table.with_name(f"{table.stem}{CORRECTED}{_ENDINGS[file_format]}")
        # What the table calls each recording, if it names them.
        spelt = {x: y for y, x in join_recordings(self.tables, read.recordings).items()}
        is_kept, added = np.ones(len(events), bool), list[Event]()
        for row in rows:
            name = spelt.get(row["file"], row["file"]) if read.recordings else None
            if row["mistake"] == MISSED and row["verdict"] == WRONG:
                meant = _meant(events, row, name)
                if not meant.any() and len(self.tables[row["file"]]) == 1:
                    raise EarbenchError(
                        f"{table} no longer has this call, so it cannot be corrected."
                    )
                is_kept &= ~meant
            if table == self.tables[row["file"]][0]:
                added += _accepted(row, name)
        if added or not is_kept.all() or path.exists():
            corrected = Events.concatenate([events.select(is_kept), Events.of(added)])
            write_event_file(corrected, path, file_format)


def _meant(events: Events, row: Row, name: str | None) -> Mask:
    """Find a missed call in its table. Scoring may have renamed its label, or cut it short."""
    start, end = (float(row[edge] or "nan") for edge in ("start", "end"))
    is_own = events.file == name if name else np.ones(len(events), bool)
    has_label = np.array(
        [label_key(x) == label_key(row["label"] or None) for x in events.label], bool
    )
    covers = is_own & ~(events.start > start + _SAME_S) & ~(events.end < end - _SAME_S)
    is_exact: Mask = covers & ~(events.start < start - _SAME_S) & ~(events.end > end + _SAME_S)
    choices = (is_exact & has_label, is_exact, covers & has_label)
    return next((mask for mask in choices if mask.any()), is_exact)


def _accepted(row: Row, name: str | None) -> Iterator[Event]:
    is_true_call = row["mistake"] == FALSE_ALARM and row["verdict"] == RIGHT
    if is_true_call or (row["verdict"] == WRONG and row.get("heard_as")):
        box: dict[str, Any] = {x: float(row[x]) for x in ("start", "end", "low", "high") if row[x]}
        yield Event(**box, label=row["label"] if is_true_call else row["heard_as"], file=name)
