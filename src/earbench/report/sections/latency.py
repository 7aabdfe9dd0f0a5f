"""The histogram of a model's latency, and its spread for each test signal."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from earbench.core.details.synthesis import LatencyTrials
from earbench.report import words
from earbench.report.blocks import Block, Chart, Section
from earbench.runs import Run

ORDER = 45

_MOST_BINS = 40
_LEAST_SPAN = 10

_Found = Mapping[str, list[int]]


def sections(run: Run) -> Iterator[Section]:
    """Yield a section for each model whose latency was measured."""
    for where, trials in LatencyTrials.among(run.details):
        yield Section(f"Latency of {words.subject_name(where)}", list(_blocks(trials)))


def _blocks(data: LatencyTrials) -> Iterator[Block]:
    tests, rate = data.tests, data.sample_rate
    found = {name: [x for x in test["latency"] if x is not None] for name, test in tests.items()}
    pooled = [value for values in found.values() for value in values]
    trials = words.plural(sum(len(test["latency"]) for test in tests.values()), "trial")
    if not pooled:
        yield f"No onset was found in any of the {trials}."
        return
    what = "The time from the start of a burst to the start of the output"
    if any(test["latency"] != test.get("onset", test["latency"]) for test in tests.values()):
        what = "The delay at which a burst fits the output best"
    yield (
        f"{what}, in {len(pooled):,} of "
        f"{trials} at {rate:,} Hz{', by the detectors of nas-eval' if data.legacy else ''}."
    )
    if size := data.block_size:
        yield (
            f"The model was fed blocks of {size:,} samples ({1000 * size / rate:.1f} ms). The "
            "buffers of a live host come on top of this latency."
        )
    yield Chart(
        "Latency histogram",
        partial(_histogram, found, pooled, rate),
        f"Trials by latency, from {min(pooled):,} to {max(pooled):,} samples. The line is the "
        "median.",
    )
    if len(found) > 1:
        yield Chart(
            "Latency by test signal",
            partial(_ranges, found, pooled, rate),
            "Each signal's median, its central 90% (thick) and its whole range (thin).",
            (5.2, max(3.6, 0.22 * len(found) + 1)),
        )


def _histogram(found: _Found, pooled: list[int], rate: int, axes: Axes) -> None:
    by_source: dict[str, list[int]] = {}
    for name, values in found.items():
        by_source.setdefault(name.partition("_")[0].replace("white", "noise"), []).extend(values)
    # Bins of a whole number of samples, or some would hold more latencies than others.
    width = (max(pooled) - min(pooled)) // _MOST_BINS + 1
    edges = np.arange(min(pooled), max(pooled) + width + 1, width) - 0.5
    axes.hist([*by_source.values()], edges.tolist(), stacked=True, label=[*by_source], rwidth=0.9)
    axes.axvline(float(np.median(pooled)), color="grey", linestyle="--", linewidth=1)
    axes.set_ylabel("trials")
    axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    _latency_axis(pooled, rate, axes)


def _ranges(found: _Found, pooled: list[int], rate: int, axes: Axes) -> None:
    rows = [row for row, values in enumerate(found.values()) if values]
    spreads = [np.percentile(values, [0, 5, 50, 95, 100]) for values in found.values() if values]
    least, low, median, high, most = np.transpose(spreads)
    (dots,) = axes.plot(median, rows, linestyle="none", marker="o")
    axes.hlines(rows, least, most, colors=dots.get_color(), linewidth=0.8)
    axes.hlines(rows, low, high, colors=dots.get_color(), linewidth=3)
    names = [name.replace("_sinusoidal", "").replace("_", " ") for name in found]
    axes.set_yticks(range(len(names)), names, fontsize="small")
    axes.set_ylim(len(names) - 0.5, -0.5)
    _latency_axis(pooled, rate, axes)


def _latency_axis(pooled: list[int], rate: int, axes: Axes) -> None:
    span = max(pooled) - min(pooled)
    margin = max((_LEAST_SPAN - span) / 2, span / 20, 1)
    axes.set_xlim(min(pooled) - margin, max(pooled) + margin)
    axes.ticklabel_format(axis="x", style="plain", useOffset=False)
    axes.xaxis.get_major_locator().set_params(integer=True, nbins=6)  # type: ignore[call-arg]
    axes.set_xlabel(f"latency in samples ({rate / 1000:g} to a millisecond)")
