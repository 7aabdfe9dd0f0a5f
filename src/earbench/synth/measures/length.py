"""How an output lies against its reference: its delay, its length and its channels.

These come with every measure that needs them, since the others see only the overlap.
"""

from earbench.synth.alignment import Delay
from earbench.synth.features import Analysis
from earbench.synth.measures import measure
from earbench.synth.measures.measure import Comparison, Measure, PairMetric, one_value
from earbench.synth.sound import Sound


def describe_delay(reference: Sound, output: Sound, delay: Delay) -> Comparison:
    """Return what a pair adds to the figures of `DELAY`."""
    late = delay.samples
    sums: measure.Sums = {
        "delay_samples": one_value(late),
        "waveform_lag_s": one_value(None if late is None else late / reference.sample_rate),
        "distance_coverage": [delay.overlap(reference, output)[0].length, reference.length],
    }
    if late and not delay.is_taken_out:
        return Comparison(sums, ["The output has a delay (delay_samples), which counts as error."])
    return Comparison(sums)


def _compare_shapes(reference: Sound, output: Sound, analysis: Analysis) -> Comparison:
    lacking = max(0, reference.length - output.length)
    gained = len(output.recording.peaks) - len(reference.recording.peaks)
    sums = {
        "shortfall_s": one_value(lacking / reference.sample_rate),
        "channel_change": one_value(0 if reference.channel is None else gained),
    }
    return Comparison(sums)


DELAY = Measure(
    (),
    [
        PairMetric(
            "delay_samples",
            "delay (samples)",
            "samples",
            description="The output's constant delay, of up to half a second. An output has a "
            "delay only if it correlates by over 0.5 with its reference or its input.",
        ),
        PairMetric(
            "waveform_lag_s", "waveform lag", "s", description="`delay_samples` in seconds."
        ),
        measure.share(
            "distance_coverage",
            "distance coverage",
            description="The share of the reference that overlaps the output, and so is scored.",
        ),
    ],
    lambda *_: Comparison({}),
)
SHORTFALL = Measure(
    ("loudness", "activation", "pitch"),
    [
        measure.error(
            "shortfall_s",
            "shortfall",
            "s",
            description="How much shorter the output is than its reference, as a mean over files.",
        ),
        PairMetric(
            "channel_change",
            "change in channels",
            pooling="largest",
            is_whole=True,
            description="The output's number of channels minus the reference's. Of several files, "
            "the value furthest from 0 counts.",
        ),
    ],
    _compare_shapes,
)
