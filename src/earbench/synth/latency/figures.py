"""From trials to figures: measurements for a run, and warnings."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from earbench.core.events import Floats
from earbench.core.measurements import Measurement, Where
from earbench.core.metrics import Metric
from earbench.core.stats import bootstrap_weights, percentile_interval
from earbench.support.progress import Progress
from earbench.synth.latency.timing import BlockTimes
from earbench.synth.latency.trials import Bench, Method, Trials
from earbench.synth.measures.latency import IN_MS, IN_SAMPLES, ONSET
from earbench.synth.models.synthesizer import Model
from earbench.synth.nas_eval.suite_config import TestSuiteConfig

JITTER = Metric(
    "jitter_samples",
    "jitter samples",
    "samples",
    "lower",
    description="The standard deviation of the latency. The overall figure includes the "
    "differences between test signals.",
)
XCORR_LATENCY = Metric(
    "xcorr_latency_samples",
    "xcorr latency samples",
    "samples",
    "lower",
    description="The median delay at which the burst fits the output best, by "
    "cross-correlation. It is null if the model does not keep the waveform.",
)
OFFSET = Metric(
    "offset_samples",
    "offset samples",
    "samples",
    "lower",
    description="With `--offset`, the median time by which the output outlasts the burst. "
    "Each ends where it is 40 dB below its peak.",
)
TRIALS = Metric("trials", "trials", description="The number of bursts that were played.")
MISSED = Metric(
    "missed_trials",
    "missed trials",
    better="lower",
    description="Trials without an onset: the output was silent, NaN, lost in noise or "
    "over a second late.",
)
NEGATIVE = Metric(
    "negative_trials",
    "negative trials",
    better="lower",
    description="Trials in which the output came before the burst, because the model looks ahead.",
)
# Of a model that is timed block by block.
SPEED = Metric(
    "realtime_factor",
    "speed",
    "x",
    "higher",
    role="cost",
    description="Seconds of audio for each second of wall-clock time. Above 1 is faster "
    "than real time. This and the following need `--block-size`.",
)
MISSED_DEADLINES = Metric(
    "missed_deadlines",
    "missed deadlines",
    better="lower",
    description="Blocks that took longer to compute than they last.",
)
BLOCKS = Metric(
    "blocks",
    "blocks",
    description="The number of blocks that were timed. The first 16 warm the model up, "
    "and are not timed.",
)
DEADLINE = Metric("deadline_ms", "deadline (ms)", "ms", description="How long a block lasts.")
BLOCK_TIME = Metric(
    "block_time_ms",
    "block time (ms)",
    "ms",
    "lower",
    description="The median time to compute a block. `p99` and `max` are given too, each "
    "as a `statistic`.",
)
_OF_TRIALS = (IN_SAMPLES, IN_MS, JITTER, ONSET, XCORR_LATENCY, OFFSET, TRIALS, MISSED, NEGATIVE)
METRICS = (*_OF_TRIALS, SPEED, MISSED_DEADLINES, BLOCKS, DEADLINE, BLOCK_TIME)

_SPREAD = ("min", "p5", "p95", "max")
_FEWEST_FOR_INTERVAL = 5
# Fewer answers than this may be the model's own noise, and say nothing of its latency.
_LEAST_ANSWERED = 0.1
# A filter passes only some of the test signals. A synthesizer that plays the right note fits a
# burst too, but at a different delay each time.
_LEAST_FITTING, _AGREE_WITHIN_S = 0.25, 0.001
_FLAWS = {
    "not_finite": "the output was NaN, infinite or beyond 1e12. They count as missed.",
    "shorter": "the output was shorter than the input. If the model crops its start, as a "
    "convolution without padding does, the latency reads too low by as much.",
    "other_rate": "the output was much longer than the input. If it has another sample rate, the "
    "latency is wrong: resample it in the model's wrapper.",
    "channels": "the output had several channels. The first was measured.",
}


def statistics(values: Sequence[int | None]) -> dict[str, float | None]:
    """Describe the values that were found. The deviation is the population's."""
    names = ("mean", "std", "min", "max", "median", "p5", "p95")
    found = np.array([value for value in values if value is not None], float)
    if not len(found):
        return dict.fromkeys(names)
    figures = [found.mean(), found.std(), *np.percentile(found, [0, 100, 50, 5, 95])]
    return dict(zip(names, map(float, figures), strict=True))


def host_latencies(tests: Mapping[str, Trials], method: Method) -> dict[str, list[int | None]]:
    """Return, for each trial, the delay that a host must compensate.

    That is the cross-correlation's if the tool keeps the waveform, and otherwise the onset's.
    """
    lags = {name: trusted_lags(x) or [None] * len(x.xcorr) for name, x in tests.items()}
    found = np.array([lag for own in lags.values() for lag in own if lag is not None])
    if not method.legacy and len(found) >= max(1, _LEAST_FITTING * len(tests) * method.iterations):
        reach = max(_AGREE_WITHIN_S * method.sample_rate, method.block_size or 0)
        if np.median(np.abs(found - np.median(found))) <= reach:
            return lags
    return {name: trials.latency for name, trials in tests.items()}


def measure_briefly(
    model: Model, method: Method, progress: Progress | None = None
) -> dict[str, float | None]:
    """Return the overall figures on the usual test signals, by name."""
    tests = Bench(model, method).run_all(method.bursts(TestSuiteConfig()), progress)
    return {x.metric: x.value for x in measurements(tests, method, None, {}) if x.is_overall}


def measurements(
    tests: Mapping[str, Trials], method: Method, times: BlockTimes | None, where: Where
) -> list[Measurement]:
    """Return the overall figures, the median first, and then those of each test signal."""
    delays = host_latencies(tests, method)
    median, *others = _figures(list(tests.values()), list(delays.values()), method, where)
    pooled = _if_answered([value for own in delays.values() for value in own])
    scale = 1000 / method.sample_rate
    in_ms = IN_MS.measured(
        None if median.value is None else median.value * scale,
        where,
        median.interval and (median.interval[0] * scale, median.interval[1] * scale),
    )
    return [
        median,
        in_ms,
        *(_samples(IN_SAMPLES, pooled[x], {**where, "statistic": x}) for x in _SPREAD),
        *others,
        TRIALS.measured(len(tests) * method.iterations, where),
        *(_streaming(times, where) if times else ()),
        *(
            figure
            for name, trials in tests.items()
            for figure in _figures([trials], [delays[name]], method, {**where, "label": name})
        ),
    ]


def warnings(tests: Mapping[str, Trials], method: Method, times: BlockTimes | None) -> list[str]:
    """Say what makes the figures less than they seem."""
    latencies = [value for trials in tests.values() for value in trials.latency]
    flaws = sum((trials.flaws for trials in tests.values()), Counter[str]())
    detectors = sum((trials.detectors for trials in tests.values()), Counter[str]())
    counted = [(flaws[flaw], text) for flaw, text in _FLAWS.items()]
    streaming = " A model that is fed blocks must keep its state between them." if times else ""
    counted += [
        (
            latencies.count(None) - flaws["not_finite"],
            "no onset was found: the output was silent, no louder than without input, or over a "
            f"second late. They count as missed, and are not in the latency.{streaming}",
        ),
        (
            negatives(latencies),
            f"the onset came before the burst, so the latency is negative. {_why_early(method)}",
        ),
    ]
    if method.detector == "combined":
        counted += [
            (count, f"the onset did not stand clear of the model's noise, so {name} timed it.")
            for name, count in detectors.items()
            if name != "amplitude"
        ]
    notes = [f"In {n:,} of {len(latencies):,} trials {text}" for n, text in counted if n]
    if times and times.preempted:
        notes.append(
            f"{times.preempted:,} of {times.count:,} blocks were late only because they waited for "
            "a processor. They are not in the missed deadlines, but the wait is in the times and "
            "the speed. Measure again on an idle machine."
        )
    if method.detector == "librosa":
        notes.append("The librosa detector counts in frames, so a delay of 100 reads 512.")
    return notes


def _why_early(method: Method) -> str:
    if method.legacy:
        return "Either the model looks ahead, or its noise set nas-eval's detector off."
    if method.block_size:
        return (
            "The model looks ahead within a block. Live, collecting the block adds "
            f"{method.block_size:,} samples."
        )
    return "The model looks ahead, which it cannot do live. Try it with a block size."


def _figures(
    tests: Sequence[Trials], delays: Sequence[list[int | None]], method: Method, where: Where
) -> Iterator[Measurement]:
    latencies = [value for trials in tests for value in trials.latency]
    pooled = _if_answered([value for own in delays for value in own])
    median_interval, jitter_interval = _intervals(np.array(delays, float), method.seed)
    yield _samples(IN_SAMPLES, pooled["median"], where, median_interval)
    yield _samples(JITTER, pooled["std"], where, jitter_interval)
    yield _samples(ONSET, _if_answered(latencies)["median"], where)
    lags = [lag for trials in tests for lag in trusted_lags(trials)]
    yield _samples(XCORR_LATENCY, statistics(lags)["median"], where)
    if method.offsets:
        offsets = [value for trials in tests for value in trials.offset]
        yield _samples(OFFSET, statistics(offsets)["median"], where)
    yield MISSED.measured(latencies.count(None), where)
    yield NEGATIVE.measured(negatives(latencies), where)


def _streaming(times: BlockTimes, where: Where) -> Iterator[Measurement]:
    yield SPEED.measured(times.realtime_factor, where)
    yield MISSED_DEADLINES.measured(times.missed, where)
    yield BLOCKS.measured(times.count, where)
    yield DEADLINE.measured(times.deadline * 1000, where)
    for part, share in (({}, 0.5), ({"statistic": "p99"}, 0.99), ({"statistic": "max"}, 1)):
        yield BLOCK_TIME.measured(times.quantile(share) * 1000, {**where, **part})


def _samples(
    metric: Metric, value: float | None, where: Where, interval: tuple[float, float] | None = None
) -> Measurement:
    value = int(value) if value is not None and value.is_integer() else value
    return metric.measured(value, where, interval)


def _if_answered(latencies: Sequence[int | None]) -> dict[str, float | None]:
    answered = len(latencies) - latencies.count(None)
    return statistics(latencies if answered >= _LEAST_ANSWERED * len(latencies) else [])


def negatives(latencies: Sequence[int | None]) -> int:
    """Count the onsets that came before their burst."""
    return sum(value is not None and value < 0 for value in latencies)


def trusted_lags(trials: Trials) -> list[int | None]:
    """Return the lags by cross-correlation, if most trials have one. A few come by chance."""
    return trials.xcorr if 2 * trials.xcorr.count(None) <= len(trials.xcorr) else []


def _intervals(table: Floats, seed: int) -> list[tuple[float, float] | None]:
    """Return intervals of the median and the deviation, given a row of trials for each test.

    Tests share their random draws, so a column is resampled as one.
    """
    _, columns = np.nonzero(np.isfinite(table))
    if len(set(columns.tolist())) < _FEWEST_FOR_INTERVAL:
        return [None, None]
    found = table[np.isfinite(table)]
    if not np.ptp(found):
        return [(found[0], found[0]), (0, 0)]
    order = found.argsort()
    found, columns = found[order], columns[order]
    medians, deviations = [], []
    for drawn in bootstrap_weights(table.shape[1], seed=seed, width=len(found)):
        weights = drawn[:, columns]
        weights = weights[weights.any(axis=1)]
        running = weights.cumsum(axis=1)
        total = running[:, -1:]
        lower, upper = (2 * running >= total).argmax(1), (2 * running > total).argmax(1)
        medians.append((found[lower] + found[upper]) / 2)
        mean = (weights * found).sum(axis=1, keepdims=True) / total
        deviations.append(np.sqrt((weights * (found - mean) ** 2).sum(axis=1) / total[:, 0]))
    return [percentile_interval(np.concatenate(values)) for values in (medians, deviations)]
