"""What a listener is shown, in what order, and what is made of each verdict."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from earbench.commands.calibrate.population import RANK_COLUMNS, Population, ranks_among
from earbench.commands.calibrate.thresholds import Rule, choose_threshold
from earbench.commands.calibrate.verdicts import VERDICTS, Judged, heard_of, rows_by_label
from earbench.commands.review.sampling import focused_order, spread_order
from earbench.commands.review.verdict_file import OWN_COLUMNS, Row, VerdictFile, as_cells
from earbench.core.details.calibration import Calibration
from earbench.core.events import FIELDS, Events, Floats, Indices
from earbench.errors import EarbenchError
from earbench.formats.fields.columns import key_of
from earbench.formats.tables.numbers import parse_number
from earbench.scoring.labels import label_key

_MORE_AT_ONCE = 25
_LONGEST_TEXT = 2000
_OWN_KEYS = frozenset(map(key_of, OWN_COLUMNS))


@dataclass
class Queue:
    """One label's detections, by their positions in the table, and those that are to be heard."""

    label: str
    rows: Indices
    scores: Floats
    drawn: list[int] = field(default_factory=list)

    @cached_property
    def rising(self) -> Floats:
        """The scores in order."""
        return np.sort(self.scores)

    @cached_property
    def population(self) -> Population | None:
        """How many detections have each score, if all have one."""
        return None if np.isnan(self.scores).any() else Population.of_scores(self.scores)


class Session:
    """A table of detections, or of a run's mistakes, under review.

    Without a `rule` the events are mistakes: all are shown in order, and nothing is calibrated.
    `after_verdict` is given the name of the recording once its verdict has been saved.
    """

    def __init__(
        self,
        events: Events,
        audio: Mapping[str, Path],
        verdicts: VerdictFile,
        *,
        rule: Rule | None,
        per_label: int | None,
        seed: int,
        listener: str = "",
        after_verdict: Callable[[str], None] | None = None,
    ) -> None:
        self.events, self.audio, self.verdicts, self.rule = events, audio, verdicts, rule
        self._seed, self._listener, self._after_verdict = seed, listener, after_verdict
        groups = sorted(rows_by_label(events).items(), key=lambda pair: -len(pair[1]))
        self.queues = [Queue(label, rows, events.score[rows]) for label, rows in groups]
        # The only detections whose recordings are served.
        self._queue_of: dict[int, Queue] = {}
        earlier: dict[str, set[float]] = {}
        for row in verdicts.rows():
            earlier.setdefault(label_key(row["label"] or None), set()).add(
                float(row["start"] or "nan")
            )
        for queue in self.queues:
            order = spread_order(queue.scores, self._generator(queue)) if rule else slice(None)
            self._draw(queue, queue.rows[order], per_label)
            # Those that were heard beyond the sample stay in it.
            starts = earlier.get(label_key(events.label[queue.rows[0]]), ())
            likely = queue.rows[np.isin(events.start[queue.rows], list(starts))].tolist()
            self._draw(queue, np.array([x for x in likely if self.verdict_on(x)], np.intp), None)

    def is_drawn(self, item: int) -> bool:
        """Whether a detection is in the sample."""
        return item in self._queue_of

    def cells(self, item: int) -> Row:
        """Return a detection's columns as text. None of them may pass for the listener's own."""
        columns = {name: getattr(self.events, name) for name in FIELDS}
        for name, column in self.events.extra.items():
            columns[f"earlier_{name}" if key_of(name) in _OWN_KEYS else name] = column
        return as_cells({name: column[item] for name, column in columns.items()})

    def verdict_on(self, item: int) -> Row | None:
        """Return the saved row of a detection."""
        return self.verdicts.get(self.cells(item)) if len(self.verdicts) else None

    def judge(self, item: int, verdict: str, heard_as: str = "", note: str = "") -> None:
        """Save a verdict, or take it back if that is empty."""
        if verdict not in ("", *VERDICTS) or max(len(heard_as), len(note)) > _LONGEST_TEXT:
            raise EarbenchError(
                f"Give right, wrong or unsure, and at most {_LONGEST_TEXT:,} characters."
            )
        queue, row = self._queue_of[item], self.cells(item)
        row |= {
            "verdict": verdict,
            "heard_as": heard_as.strip(),
            "note": note.strip(),
            "listener": self._listener,
        }
        if self.rule and queue.population:
            [ranks] = ranks_among(queue.rising, self.events.score[[item]])
            row |= {name: str(int(rank)) for name, rank in zip(RANK_COLUMNS, ranks, strict=True)}
        self.verdicts.put(row)
        if self._after_verdict:
            self._after_verdict(row["file"])

    def calibration(self, queue: Queue) -> Calibration | None:
        """Return the label's threshold from the verdicts so far."""
        if not self.rule:
            return None
        rows = filter(None, map(self.verdict_on, queue.drawn))
        judged = [
            Judged(
                queue.label, parse_number(x["score"]) if x["score"] else np.nan, x["verdict"], None
            )
            for x in rows
        ]
        return choose_threshold(
            heard_of(queue.label, judged, queue.population), self.rule, seed=self._seed
        )

    def draw_more(self, queue: Queue) -> None:
        """Add the detections that would tell most about the threshold."""
        so_far = self.calibration(queue)
        order = (
            focused_order(queue.scores, so_far, self._generator(queue)) if so_far else slice(None)
        )
        self._draw(queue, queue.rows[order], _MORE_AT_ONCE)

    def _generator(self, queue: Queue) -> np.random.Generator:
        """Each label has its own draws, which do not depend on what other labels there are."""
        name = zlib.crc32(label_key(queue.label).encode(errors="replace"))
        return np.random.default_rng([self._seed, name, len(queue.drawn)])

    def _draw(self, queue: Queue, candidates: Indices, most: int | None) -> None:
        wanted = len(queue.drawn) + (len(candidates) if most is None else most)
        for item in map(int, candidates):
            if len(queue.drawn) == wanted:
                break
            if item not in self._queue_of and self.events.file[item] in self.audio:
                self._queue_of[item] = queue
                queue.drawn.append(item)
