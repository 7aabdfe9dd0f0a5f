"""Each label's verdicts, its fitted chance of being right, and its threshold."""

from collections.abc import Iterator
from functools import partial

from matplotlib.axes import Axes

from earbench.core.details.calibration import Calibration
from earbench.core.subjects import group_by_subject
from earbench.report.blocks import Block, Chart, Section
from earbench.report.tables import calibration_table
from earbench.runs import Run

ORDER = 20
_MOST_CHARTS = 60


def sections(run: Run) -> Iterator[Section]:
    """Yield the table of thresholds, and a chart for each label that has a curve."""
    for subject in group_by_subject(run.measurements, run.details):
        blocks: list[Block] = [*filter(None, [calibration_table(subject)])]
        fitted = [x for _, x in Calibration.among(subject.details) if x.curve]
        for one in fitted[:_MOST_CHARTS]:
            outcome = f"The threshold is {one.threshold.value:g}." if one.threshold else one.remark
            description = f"Right verdicts are at the top, and wrong ones at the bottom. {outcome}"
            blocks.append(Chart(one.label, partial(_draw, one), description, (5.2, 2.8)))
        yield Section("Calibration", blocks)


def _draw(one: Calibration, axes: Axes) -> None:
    assert one.curve
    axes.plot(one.curve.scores, one.curve.chances, marker="")
    axes.fill_between(one.curve.scores, one.curve.lows, one.curve.highs, alpha=0.15, linewidth=0)
    for height, scores in ((1.03, one.right_scores), (-0.03, one.wrong_scores)):
        axes.plot(scores, [height] * len(scores), "|", color="grey", markersize=8)
    if one.threshold:
        axes.axvline(one.threshold.value, color="C1", linestyle="--", marker="")
    axes.set(xlabel="score", ylabel="chance of being right", ylim=(-0.08, 1.08))
