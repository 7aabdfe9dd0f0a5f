"""`earbench calibrate`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from earbench.commands.calibrate.population import Population
from earbench.commands.calibrate.slices import Weighted, measure_slices, reaches_low_scores, weigh
from earbench.commands.calibrate.thresholds import FEWEST_VERDICTS, Heard, Rule, choose_threshold
from earbench.commands.calibrate.verdicts import Judged, heard_of, read_verdicts, rows_by_label
from earbench.commands.score.inputs import read_as_one_table
from earbench.commands.shared.options import Options, StrPath, takes_options
from earbench.commands.shared.slicing import slices_of
from earbench.core.details.calibration import Calibration
from earbench.core.details.summary import Column, declare
from earbench.core.measurements import Measurement, Where
from earbench.core.metrics import Metric
from earbench.errors import EarbenchError, some
from earbench.runs import Run, RunStore
from earbench.scoring.labels import label_key
from earbench.tasks.detection.scoring_files import save_thresholds

_CALIBRATED = Metric(
    "calibrated_labels",
    "labels with a threshold",
    is_headline=True,
    description="The labels for which a threshold reaches the target.",
)
_LABELS = Metric(
    "labels", "labels", description="The labels in the verdicts, and in `--detections`."
)
_VERDICTS = Metric(
    "verdicts",
    "verdicts",
    description="The detections that were heard, including the unsure ones. In a slice, the "
    "verdicts of right or wrong on the detections that are kept.",
)
# Each of these is a field of `Calibration`.
_ESTIMATES = (
    Metric(
        "threshold", "threshold", description="A label's lowest threshold that reaches the target."
    ),
    Metric(
        "precision",
        "precision",
        better="higher",
        description="The estimated share of the kept detections that are right, for a label or a "
        "slice.",
    ),
    Metric(
        "kept_share",
        "share kept",
        better="higher",
        description="The share of a label's detections that reach its threshold.",
    ),
)
# No score reaches this.
_KEEPS_NOTHING = 1e300


@dataclass(frozen=True)
class CalibrateOptions(Options):
    """The options of `earbench calibrate`.

    Attributes:
        verdicts: Tables of verdicts, or folders that hold `Positive` and `Negative` ones.
        precision: The share of the kept detections that must be right. The default is 0.9.
        probability: Instead, the chance of being right that each kept detection must have.
        detections: The table or folder that the verdicts were drawn from, if they do not say how.
        min_verdicts: A label with fewer keeps nothing.
        save_thresholds: The file to write each label's threshold to.
        columns: The column of each field, `verdict` among them.
        by: Also give the precision of the kept detections for each value of these, such as "site".
        metadata: A table of what is known of each recording, or a DataFrame.
        audio: The folder of the recordings, for the times in their headers.
    """

    verdicts: StrPath | Sequence[StrPath]
    _: KW_ONLY
    precision: float | None = None
    probability: float | None = None
    detections: StrPath | None = None
    min_verdicts: int = FEWEST_VERDICTS
    save_thresholds: StrPath | None = None
    columns: Mapping[str, str] | None = None
    by: Sequence[str] = ()
    metadata: Any = None
    audio: Path | None = None


@takes_options(CalibrateOptions)
def calibrate(options: CalibrateOptions) -> Run:
    """Turn a listener's verdicts into a threshold for each label, and return the saved run.

    >>> calibrate("verdicts.csv", precision=0.9).measurements[0].metric
    'calibrated_labels'
    """
    rule = Rule(options.precision, options.probability, options.min_verdicts)
    given = options.verdicts
    paths = [Path(given)] if isinstance(given, str | os.PathLike) else list(map(Path, given))
    run = options.start_run("calibrate", paths[0], rules={"": {rule.name: rule.target}})
    names: dict[str, str] = {}
    verdicts: dict[str, list[Judged]] = {}
    for one in read_verdicts(paths, options.columns or {}, run.warnings.append):
        verdicts.setdefault(names.setdefault(label_key(one.label), one.label), []).append(one)
    populations = {}
    if options.detections:
        read = read_as_one_table(Path(options.detections), {}, paths, is_truth=False)
        run.warnings += read.notes
        events = read.events
        if np.isnan(events.score).any():
            raise EarbenchError(f"{options.detections}: some detections have no score.")
        for label, rows in rows_by_label(events).items():
            name = names.setdefault(label_key(label), label)
            populations[name] = Population.of_scores(events.score[rows])
        if lacking := verdicts.keys() - populations.keys():
            raise EarbenchError(
                f"{options.detections} has no detections of {some(sorted(lacking))}."
            )
    heard = [heard_of(x, verdicts.get(x, []), populations.get(x)) for x in sorted(names.values())]
    results = [choose_threshold(each, rule, seed=options.seed) for each in heard]
    if any(x.population and not x.population.is_known for x in heard):
        run.warnings.append(
            "The verdicts do not say how they were drawn, so they are taken for a random sample of "
            "the detections. If high scores were favoured, give all detections as --detections."
        )
    where = {"tool": paths[0].name}
    run.add(_measurements(results, where))
    run.add(result.at(where) for result in results)
    overall = (_CALIBRATED, _LABELS, _VERDICTS)
    notes = [
        f"Each threshold is the lowest with a {rule.name} of {rule.target:g}. Intervals are 95%."
    ]
    columns = [Column(metric.title, metric.name) for metric in overall]
    run.add([declare([*overall, *_ESTIMATES], where, columns=columns, notes=notes, sampled=None)])
    files = [one.file or "" for own in verdicts.values() for one in own]
    if slices := slices_of(files, options.by, options.metadata, options.audio, run.warnings):
        kept, unfiltered = _weigh(heard, results, verdicts, run.warnings)
        run.add(measure_slices(kept, unfiltered, slices, where))
    RunStore().save(run)
    if options.save_thresholds:
        chosen = {x.label: x.threshold.value if x.threshold else _KEEPS_NOTHING for x in results}
        save_thresholds(chosen, Path(options.save_thresholds))
    return run


def _weigh(
    heard: Sequence[Heard],
    results: Sequence[Calibration],
    verdicts: Mapping[str, Sequence[Judged]],
    warnings: list[str],
) -> tuple[list[Weighted], list[Weighted]]:
    """Weigh the verdicts on the kept detections, and those on all detections."""
    kept, unfiltered, left_out = list[Weighted](), list[Weighted](), []
    for one, result in zip(heard, results, strict=True):
        own = verdicts.get(one.label, [])
        if one.population and result.threshold:
            kept += weigh(one.label, own, result.threshold.value, one.population)
        if one.population and reaches_low_scores(one.scores, one.population):
            unfiltered += weigh(one.label, own, -np.inf, one.population)
        else:
            left_out.append(one.label)
    if left_out:
        warnings.append(
            f"The precision before thresholds leaves out {some(left_out)}, whose lowest scores "
            "were not heard."
        )
    return kept, unfiltered


def _measurements(results: list[Calibration], where: Where) -> Iterator[Measurement]:
    yield _CALIBRATED.measured(sum(x.threshold is not None for x in results), where)
    yield _LABELS.measured(len(results), where)
    yield _VERDICTS.measured(sum(x.right + x.wrong + x.unsure for x in results), where)
    for result in results:
        place = {**where, "label": result.label}
        yield _VERDICTS.measured(result.right + result.wrong + result.unsure, place)
        for metric in _ESTIMATES:
            found = getattr(result, metric.name)
            nothing = 0 if metric.name == "kept_share" else None
            yield metric.measured(
                found.value if found else nothing, place, found and found.interval
            )
