"""Timbre: the squared MMD between the texture windows of all references and of all outputs."""

from base64 import b64decode, b64encode
from collections.abc import Sequence

import numpy as np

from earbench.core.events import Floats
from earbench.core.measurements import Detail, Measurement, Where
from earbench.core.metrics import Metric
from earbench.synth.features import Analysis, textures
from earbench.synth.measures.measure import Comparison, Measure, Pair, PairMetric
from earbench.synth.sets.mmd import timbre_mmd
from earbench.synth.sets.pairing import SetPair
from earbench.synth.sound import Sound
from earbench.synth.textures import COEFFICIENTS

MMD = PairMetric(
    "mmd_squared",
    "MMD²",
    None,
    "lower",
    is_headline=True,
    description="The unbiased squared maximum mean discrepancy between the texture "
    "windows of all references and those of all outputs. The kernel is "
    "exp(-distance / median distance). Neighbouring windows overlap, so a "
    "small set against itself reads below zero. A file's own row compares "
    "that file alone with all references. In a suite it is null if a set has "
    "over 100,000 windows.",
)
WINDOWS = Metric(
    "texture_windows",
    "texture windows",
    description="The number of texture windows. Each is the mean of MFCCs 1 to 12 over 40 "
    "frames. A file needs 19,968 samples to give one, and a set needs two.",
)


def _keep_windows(reference: Sound, output: Sound, analysis: Analysis) -> Comparison:
    windows = (textures(sound, analysis).astype("<f4") for sound in (reference, output))
    return Comparison({}, extra={"textures": [b64encode(x.tobytes()).decode() for x in windows]})


def _pool(pairs: Sequence[Pair], where: Where, seed: int) -> list[Measurement | Detail]:
    sides: tuple[dict[str, list[Floats]], ...] = ({}, {})
    for name, result in pairs:
        if result is None:
            return [MMD.measured(None, where)]
        for side, text in zip(sides, result["textures"], strict=True):
            windows = np.frombuffer(b64decode(text), "<f4").reshape(-1, COEFFICIENTS)
            side.setdefault(name, []).append(windows.astype(np.float64))
    reference, output = ({x: np.concatenate(parts) for x, parts in side.items()} for side in sides)
    sets = SetPair(reference, output, {name: name for name in reference})
    return sets.figures(MMD, timbre_mmd(sets.reference, sets.output, paired=True), where, seed)


TIMBRE = Measure(
    ("timbre",), [MMD], _keep_windows, (WINDOWS.name,), extra_key="textures", pool=_pool
)
