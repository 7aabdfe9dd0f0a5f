"""A tool's latency, which a suite measures with test signals at the rate of each recording."""

from collections.abc import Sequence

from earbench.core.measurements import Measurement, Where
from earbench.synth.measures.measure import Comparison, Measure, Pair, PairMetric

IN_SAMPLES = PairMetric("latency_samples", "latency samples", "samples", "lower", is_headline=True)
ONSET = PairMetric("onset_latency_samples", "onset latency samples", "samples", "lower")
IN_MS = PairMetric("latency_ms", "latency (ms)", "ms", "lower")
_METRICS = (IN_SAMPLES, IN_MS, ONSET)


def _worst(pairs: Sequence[Pair], where: Where, seed: int) -> list[Measurement]:
    """Recordings at different rates give different latencies, of which the worst counts."""
    latencies = [result["latency"] for _, result in pairs if result and result["latency"]]
    values = {x: [latency[x.name] for latency in latencies] for x in _METRICS}
    return [x.measured(None if None in y else max(y), where) for x, y in values.items() if y]


LATENCY = Measure(
    ("latency",), _METRICS, lambda *_: Comparison({}), extra_key="latency", pool=_worst
)
