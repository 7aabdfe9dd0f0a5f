"""An effect's gain, phase, group delay, distortion and noise against frequency."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from earbench.core.details.synthesis import Response
from earbench.core.subjects import Subject, group_by_subject
from earbench.report import words
from earbench.report.blocks import Block, Chart, Section
from earbench.report.tables import frequency_table
from earbench.runs import Run

ORDER = 43
# Each chart's title, its metrics, and the least span of its axis, which keeps rounding flat.
_CHARTS = (
    ("Gain", ("gain_db",), 2),
    ("Phase", ("phase_deg",), 20),
    ("Group delay", ("group_delay_ms",), 0.2),
    ("Harmonic distortion", ("thd_percent",), 0.01),
    ("Noise and aliasing", ("noise_db", "aliasing_db"), 20),
)
_NOTHING_DB = -200


def sections(run: Run) -> Iterator[Section]:
    """Yield a section for each effect whose response was measured."""
    for subject in group_by_subject(run.measurements, run.details):
        if response := Response.first(subject.details):
            blocks: list[Block] = [
                f"Sines with a peak of {response.level_db:g} dBFS, at {response.sample_rate:,} Hz. "
                "Distortion, aliasing and noise are relative to the sine in the output."
            ]
            for title, names, span in _CHARTS:
                draw = partial(_draw, subject, names, span)
                blocks.append(Chart(title, draw, f"{title} at each third octave; see the table."))
            blocks += filter(None, [frequency_table(subject)])
            yield Section(f"Response of {words.subject_name(subject.where)}", blocks)


def _draw(subject: Subject, names: Sequence[str], least_span: float, axes: Axes) -> None:
    for name in names:
        found = [x for x in subject.measurements if x.metric == name]
        hertz = [float(x.where["frequency"]) for x in found]
        values = np.array([None if x.value == _NOTHING_DB else x.value for x in found], float)
        label = subject.summary.title_of(name) + (": none" if np.isnan(values).all() else "")
        # Phase wraps around, so a line between its points would be made up.
        style = "o" if name == "phase_deg" else ""
        axes.plot(hertz, values, style, label=label if len(names) > 1 else None)
        axes.set(xscale="log", xlim=(hertz[0] / 1.2, hertz[-1] * 1.2))
    low, high = axes.get_ylim()
    margin = max(0, least_span - (high - low)) / 2
    is_positive = names[0] == "thd_percent"
    axes.set_ylim(*((0, max(high, least_span)) if is_positive else (low - margin, high + margin)))
    axes.ticklabel_format(axis="y", useOffset=False)
    ylabel = subject.summary.title_of(names[0]) if len(names) == 1 else "dB"
    axes.set(xlabel="frequency (Hz)", ylabel=ylabel)
