"""A tool's latency, which a suite measures with test signals at the rate of each recording."""

from collections.abc import Sequence

from earbench.core.measurements import Measurement, Where
from earbench.synth.measures.measure import Comparison, Measure, Pair, PairMetric

IN_SAMPLES = PairMetric(
    "latency_samples",
    "latency samples",
    "samples",
    "lower",
    is_headline=True,
    description="The delay that a host must compensate. If the model keeps the waveform, "
    "this is the median of `xcorr_latency_samples`, and otherwise that of the "
    "onset. A model keeps the waveform if a quarter of the bursts fit its "
    "output, and half of those fit within a millisecond, or a block, of one "
    "delay. Missed trials are left out, and it is null if over 90% are "
    "missed. `earbench latency` also gives `min`, `p5`, `p95` and `max`, each "
    "as a `statistic`.",
)
ONSET = PairMetric(
    "onset_latency_samples",
    "onset latency samples",
    "samples",
    "lower",
    description="The median time from the start of a burst to the start of the output.",
)
IN_MS = PairMetric(
    "latency_ms",
    "latency (ms)",
    "ms",
    "lower",
    description="The median of `latency_samples`, in milliseconds.",
)
_METRICS = (IN_SAMPLES, IN_MS, ONSET)


def _worst(pairs: Sequence[Pair], where: Where, seed: int) -> list[Measurement]:
    """Recordings at different rates give different latencies, of which the worst counts."""
    latencies = [result["latency"] for _, result in pairs if result and result["latency"]]
    values = {x: [latency[x.name] for latency in latencies] for x in _METRICS}
    return [x.measured(None if None in y else max(y), where) for x, y in values.items() if y]


LATENCY = Measure(
    ("latency",), _METRICS, lambda *_: Comparison({}), extra_key="latency", pool=_worst
)
