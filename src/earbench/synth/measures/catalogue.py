"""Every measure, in the order in which results list their metrics."""

from collections.abc import Collection

from earbench.synth.measures.distance import DISTANCE
from earbench.synth.measures.latency import LATENCY
from earbench.synth.measures.length import SHORTFALL
from earbench.synth.measures.loudness import ACTIVATION, LOUDNESS, LUFS
from earbench.synth.measures.measure import Measure
from earbench.synth.measures.pitch import PITCH
from earbench.synth.measures.timbre import TIMBRE
from earbench.synth.nas_eval import keys

MEASURES = (PITCH, LOUDNESS, ACTIVATION, TIMBRE, DISTANCE, LUFS, SHORTFALL, *keys.MEASURES, LATENCY)


def measures_of(families: Collection[str]) -> list[Measure]:
    """Return the measures that these families take."""
    return [measure for measure in MEASURES if not set(families).isdisjoint(measure.families)]
