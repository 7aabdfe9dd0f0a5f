"""The checks of an audio engineer: the null test, peaks, clipping, offset and length.

A limit on a peak must hold for every recording, so such figures are the worst, and not the mean.
"""

import numpy as np

from earbench.audio import Resampler, Samples
from earbench.synth.features import Analysis
from earbench.synth.frames import frames, padded
from earbench.synth.measures import measure
from earbench.synth.measures.measure import Comparison, Measure, PairMetric, one_value
from earbench.synth.sound import Sound

_BLOCK = 1 << 16
# The highest step of 16-bit audio.
_FULL_SCALE = 1 - 2.0**-15
# As in ITU-R BS.1770.
_OVERSAMPLING = 4


def _null(reference: Sound, output: Sound, analysis: Analysis) -> Comparison:
    sides = (
        frames(padded(x.blocks(), 0, _BLOCK - 1), _BLOCK, _BLOCK, 1) for x in (reference, output)
    )
    residue = energy = largest = 0.0
    for (x,), (y,) in zip(*sides, strict=True):
        wanted = x.astype(np.float64)
        difference = y - wanted
        residue += float(difference @ difference)
        energy += float(wanted @ wanted)
        largest = max(largest, float(np.abs(difference).max()))
    rate = reference.sample_rate
    sums = {"null_db": [residue / rate, energy / rate], "max_difference": one_value(largest)}
    return Comparison(sums)


def _levels(reference: Sound, output: Sound, analysis: Analysis) -> Comparison:
    """Resampling would move the peaks, so the output is taken as it was written."""
    written = output.as_recorded()
    rate = written.sample_rate
    oversampler = Resampler(rate, rate * _OVERSAMPLING)
    peak, total, clipped = 0.0, 0.0, 0
    for block in written.blocks():
        magnitudes = np.abs(block)
        peak = max(peak, float(magnitudes.max(initial=0)))
        total += float(block.sum(dtype=np.float64))
        clipped += int(np.count_nonzero(magnitudes >= _FULL_SCALE))
    between = map(_top, oversampler.stream(written.blocks()))
    found = {
        "peak_dbfs": peak**2,
        "true_peak_dbtp": max(peak, *between) ** 2,
        "clipped_samples": clipped,
        "dc_offset": abs(total) / max(written.length, 1),
        "length_change_samples": output.length - reference.length,
    }
    return Comparison({name: one_value(value) for name, value in found.items()})


def _top(block: Samples) -> float:
    """Return the top of the parabola through the highest sample and its neighbours."""
    sizes = np.abs(block)
    at = int(sizes.argmax()) if len(sizes) else 0
    if not 0 < at < len(sizes) - 1:
        return float(sizes.max(initial=0))
    before, top, after = sizes[at - 1 : at + 2].tolist()
    return float(top + (after - before) ** 2 / (8 * (2 * top - before - after)))


NULL = Measure(
    ("signal",),
    [
        measure.error(
            "null_db",
            "null (dB)",
            "dB",
            is_headline=True,
            in_db=True,
            has_improvement=True,
            description="The power of the output minus the reference, relative to the reference's "
            "power. Nothing is scaled first, and the lowest value is -200. The "
            "powers of all files are added up, so one bad file shows.",
        ),
        measure.error(
            "max_difference",
            "largest difference",
            pooling="largest",
            description="The largest difference in any sample of any file.",
        ),
    ],
    _null,
    file_columns=("max_difference", "true_peak_dbtp", "clipped_samples", "delay_samples"),
    is_aligned=True,
)
LEVELS = Measure(
    ("signal",),
    [
        PairMetric(
            "peak_dbfs",
            "peak (dBFS)",
            "dBFS",
            pooling="largest",
            in_db=True,
            description="The highest sample of any output, at the output's own rate.",
        ),
        PairMetric(
            "true_peak_dbtp",
            "true peak (dBTP)",
            "dBTP",
            pooling="largest",
            in_db=True,
            has_column=True,
            description="The highest peak between samples of any output, found by oversampling "
            "four times.",
        ),
        measure.error(
            "clipped_samples",
            "clipped samples",
            "samples",
            pooling="total",
            is_whole=True,
            has_column=True,
            description="The total number of samples at or beyond the highest step of 16-bit "
            "audio.",
        ),
        measure.error(
            "dc_offset",
            "DC offset",
            pooling="largest",
            description="The size of an output's mean. Of several files, the largest counts.",
        ),
        PairMetric(
            "length_change_samples",
            "change in length",
            "samples",
            pooling="largest",
            is_whole=True,
            description="The output's length minus the reference's. Of several files, the value "
            "furthest from 0 counts.",
        ),
    ],
    _levels,
)
