"""`earbench score --mode diarization`."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from earbench.commands.score.checks import require_shared_recording
from earbench.commands.score.inputs import absolute, read_source, tool_names
from earbench.commands.score.joining import join
from earbench.commands.score.ranges import limit_to_ranges
from earbench.commands.shared.options import StrPath
from earbench.commands.shared.slicing import measure_slices, slices_of
from earbench.core.events import Events, Indices
from earbench.core.measurements import Detail, Measurement, Where
from earbench.errors import EarbenchError
from earbench.formats.corpus.ranges import read_ranges
from earbench.formats.fields.columns import parse_column_options
from earbench.runs import Run, RunStore, new_run
from earbench.scoring.corpus import Corpus
from earbench.scoring.diarization import Diarized, diarize, measure_diarization


def score_diarization(
    truth: StrPath,
    estimates: Sequence[StrPath],
    *,
    collar: float = 0,
    annotated: StrPath | None = None,
    by: Sequence[str] = (),
    metadata: Any = None,
    column: Sequence[str] = (),
    seed: int = 0,
    command: Sequence[str] = (),
) -> Run:
    """Score who each diarizer says spoke when; save the run and return it.

    >>> score_diarization("truth.txt", ["truth.txt"]).measurements[0].value
    0.0

    Args:
        truth: The true turns: a file, such as an RTTM, or a folder. A UEM among them is respected.
        estimates: A file or a folder for each diarizer.
        collar: Seconds on each side of a true boundary that are not judged.
        annotated: A UEM, or a table, with the only ranges of time to judge.
        by: Also give the figures for each value of these, such as "folder".
        metadata: A table of what is known of each recording, or a DataFrame.
        column: Names of columns that are not recognised, each as "FIELD=NAME".
        seed: Recorded with the run.
        command: The command line that repeats the run, for the record.
    """
    if not 0 <= collar < math.inf:
        raise EarbenchError(f"--collar {collar}: give 0 seconds or more.")
    paths, columns = [Path(x) for x in estimates], parse_column_options(list(column))
    others = [Path(x) for x in (truth, *estimates, annotated) if x]
    true = read_source(Path(truth), columns, others, is_truth=True)
    for listed in (true.uem, annotated and read_ranges(Path(annotated))):
        if listed:
            limit_to_ranges(true, listed, exhaustive=False)
    settings: dict[str, object] = {
        "mode": "diarization",
        "truth": str(true.path),
        "seed": seed,
        "data": true.digest(),
    }
    settings |= {
        "estimates": [str(absolute(path)) for path in paths],
        "true_events": true.checksum(),
    }
    settings |= {"collar": collar, "rules": {"": {"mode": "diarization", "collar": collar}}}
    run = new_run("score", str(true.path), settings, command)
    run.warnings += true.notes
    names = true.short(true.recordings)
    slices = slices_of(names, by, metadata, None, run.warnings)
    for tool, path in zip(tool_names(paths), paths, strict=True):
        estimate = read_source(path, columns, others, is_truth=False)
        joined = join(true, estimate)
        require_shared_recording(true, estimate, [joined])
        run.warnings += [*estimate.notes, *(f"{tool}: {x}" for x in joined.warnings)]
        for side, source in (("The truth", true), (tool, estimate)):
            if None in source.placed.events.label.tolist():
                raise EarbenchError(f"{side} has turns without a speaker. Try --column label=NAME.")
        lengths = np.full(len(names), np.nan)
        corpus = Corpus(
            names, true.placed, joined.found, lengths, None, true.annotated, true.unjudged
        )
        scored = [
            (x.name, x.truth, x.found, diarize(x.truth, x.found, collar, x.annotated, x.unjudged))
            for x in corpus.recordings()
        ]
        run.add(measure_diarization(scored, {"tool": tool}, collar))
        run.add(measure_slices(slices, names, {"tool": tool}, partial(_of_slice, scored, collar)))
    RunStore().save(run)
    return run


def _of_slice(
    scored: list[tuple[str, Events, Events, Diarized]],
    collar: float,
    positions: Indices,
    where: Where,
) -> list[Measurement | Detail]:
    return measure_diarization((scored[at] for at in positions.tolist()), where, collar)
