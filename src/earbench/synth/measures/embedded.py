"""FAD and KAD in a suite: the distances between the embeddings of references and of outputs.

Embeddings are too large for a case's record, so they are kept in a cache, by their content.
"""

import io
from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from earbench.core.details.summary import declare
from earbench.core.events import Floats
from earbench.core.measurements import Detail, Measurement, Where
from earbench.errors import EarbenchError
from earbench.synth.features import Analysis
from earbench.synth.measures.measure import Comparison, Measure, Pair
from earbench.synth.sets.embedding import embed_samples
from earbench.synth.sets.figures import METRICS, measure_sets, size_warnings
from earbench.synth.sets.pairing import SetPair
from earbench.synth.sound import Sound

# The family of such a measure is this, followed by the name of the embedding.
EMBEDDED = "embed "
_LONGEST_S = 3000


@cache
def embedded_measure(family: str) -> Measure:
    """Return the measure of a pretrained model, or of `file.py:function`."""
    compare = partial(_keep_embeddings, family)
    return Measure(
        (family,), METRICS, compare, extra_key="embeddings", pool=_pool, longest_s=_LONGEST_S
    )


def _keep_embeddings(name: str, reference: Sound, output: Sound, analysis: Analysis) -> Comparison:
    assert analysis.user_code
    assert analysis.kept
    paths = []
    for sound in (reference, output):
        call = partial(embed_samples, sound.samples(), sound.sample_rate, analysis.seed)
        content = io.BytesIO()
        np.save(content, analysis.user_code.apply(name, call, sound.length / sound.sample_rate))
        paths.append(str(analysis.kept.keep(content.getvalue(), ".npy")))
    return Comparison({}, extra={"embeddings": paths})


def _pool(pairs: Sequence[Pair], where: Where, seed: int) -> list[Measurement | Detail]:
    undefined: list[Measurement | Detail] = [metric.measured(None, where) for metric in METRICS]
    sides: tuple[dict[str, list[Floats]], ...] = ({}, {})
    try:
        for name, result in pairs:
            if result is None:
                return undefined
            for side, path in zip(sides, result["embeddings"], strict=True):
                side.setdefault(name, []).append(np.load(path))
        x, y = ({name: np.concatenate(parts) for name, parts in side.items()} for side in sides)
        notes = size_warnings({"The reference": x, "The output": y})
    except (OSError, ValueError, EarbenchError) as error:
        advice = " Run again without --cache or --resume." if isinstance(error, OSError) else ""
        return [*undefined, _noted([f"FAD and KAD are undefined: {error}{advice}"], where)]
    found = measure_sets(SetPair(x, y, {name: name for name in x}), where, seed)
    return [*found, _noted(notes[-1:], where)]


def _noted(notes: list[str], where: Where) -> Detail:
    return declare([], where, notes=notes)
