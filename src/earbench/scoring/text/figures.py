"""Pooling the counts of utterances into figures with intervals.

One speaker's recordings are alike, so where speakers are known they are the unit of the intervals,
and of `compare`'s test. Otherwise the recording is.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from earbench.core.details.summary import Column, declare
from earbench.core.details.transcripts import WordConfusions
from earbench.core.events import Floats
from earbench.core.measurements import Detail, Measurement, Where
from earbench.core.ratios import measure_counts
from earbench.errors import EarbenchError
from earbench.scoring.text.alignment import Counts, Mistake, commonest
from earbench.scoring.text.metrics import (
    HALLUCINATIONS,
    INVENTED,
    METRICS,
    RATES,
    TOTALS,
    WER,
    Sampled,
)
from earbench.scoring.text.normalising import DESCRIPTIONS

_COLUMNS = (
    Column(WER.title, WER.name, needs="measured"),
    Column("CER", "cer", interval="wide"),
    *(Column(total.title, total.name) for total in (*TOTALS, INVENTED)),
)
_MOST_CONFUSIONS = 10
_INVENTED_NOTE = "Words invented on recordings without speech count as inserted too."


def choose_sampled(speakers: Sequence[str | None], wanted: str | None) -> Sampled:
    """Choose speakers if there are several, unless recordings are wanted."""
    if wanted not in (None, "recording", "speaker"):
        raise EarbenchError(f"Intervals are by recording or by speaker, not by {wanted!r}.")
    has_several = len(set(speakers) - {None}) > 1
    if wanted == "speaker" and not has_several:
        raise EarbenchError("Intervals by speaker need a truth that names two speakers or more.")
    return "speaker" if has_several and wanted != "recording" else "recording"


def measure_transcripts(
    counts: Sequence[Counts],
    recordings: Sequence[str],
    speakers: Sequence[str | None],
    mistakes: Counter[Mistake],
    where: Where,
    sampled: Sampled,
    normalize: str,
) -> list[Measurement | Detail]:
    """Measure utterances, given the counts, the recording and the speaker of each."""
    units = recordings
    # A part of the data, such as one slice, may have a single speaker.
    if sampled == "speaker" and len(set(speakers) - {None}) > 1:
        pairs = zip(speakers, recordings, strict=True)
        units = [recording if x is None else f"speaker {x}" for x, recording in pairs]
    else:
        sampled = "recording"
    row_of: dict[str, int] = {}
    rows = np.array([row_of.setdefault(unit, len(row_of)) for unit in units], np.intp)
    columns = {
        name: np.bincount(rows, values, len(row_of)).astype(np.int64)
        for name, values in _columns(counts).items()
    }
    ratios = (*RATES, *TOTALS, INVENTED, HALLUCINATIONS)
    found = measure_counts(ratios, list(row_of), columns, where, truth="words")
    notes = [DESCRIPTIONS[normalize]]
    if columns["speechless"].any():
        notes.append(_INVENTED_NOTE)
    else:
        found = [
            replace(x, value=None)
            if isinstance(x, Measurement) and x.metric == INVENTED.name
            else x
            for x in found
        ]
    summary = declare(
        METRICS,
        where,
        stand_ins=[HALLUCINATIONS.name],
        columns=_COLUMNS,
        notes=notes,
        sampled=f"{sampled}s",
    )
    return [*found, summary, WordConfusions(commonest(mistakes, _MOST_CONFUSIONS)).at(where)]


def _columns(counts: Sequence[Counts]) -> dict[str, Floats]:
    table = np.fromiter(chain.from_iterable(counts), float).reshape(-1, len(Counts._fields))
    columns = dict(zip(Counts._fields, table.T, strict=True))
    speechless = (columns["words"] == 0).astype(float)
    return columns | {
        "errors": columns["substitutions"] + columns["deletions"] + columns["insertions"],
        "speechless": speechless,
        "invented_words": speechless * columns["insertions"],
        "hallucinated": speechless * (columns["insertions"] > 0),
    }
