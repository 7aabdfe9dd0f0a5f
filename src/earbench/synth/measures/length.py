"""How much shorter than its reference an output is. The other measures see only their overlap."""

from earbench.synth.features import Analysis
from earbench.synth.measures import measure
from earbench.synth.measures.measure import Comparison, Measure, one_value
from earbench.synth.sound import Sound


def _compare(reference: Sound, output: Sound, analysis: Analysis) -> Comparison:
    lacking = max(0, reference.length - output.length)
    return Comparison({"shortfall_s": one_value(lacking / reference.sample_rate)})


SHORTFALL = Measure(
    ("loudness", "activation", "pitch", "distance"),
    [measure.error("shortfall_s", "shortfall", "s")],
    _compare,
)
