"""Silero VAD, which the user installs, as a detector of speech."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from earbench.audio import Samples
from earbench.errors import ToolError

_WINDOW = 512


def detect(samples: Samples, sample_rate: int, **settings: Any) -> list[dict[str, Any]]:
    """Return the stretches of `get_speech_timestamps`, each scored by its mean probability."""
    if not find_spec("silero_vad"):
        raise ToolError("the preset needs Silero VAD. To install it, run: pip install silero-vad")
    library, torch = import_module("silero_vad"), import_module("torch")
    model = _Recorded(_model())
    stretches = library.get_speech_timestamps(
        torch.from_numpy(samples), model, sampling_rate=sample_rate, **settings
    )
    return [
        {
            "start": x["start"] / sample_rate,
            "end": x["end"] / sample_rate,
            "label": "speech",
            "score": float(np.mean(model.chances[x["start"] // _WINDOW : -(-x["end"] // _WINDOW)])),
        }
        for x in stretches
    ]


@cache
def _model() -> Any:
    return import_module("silero_vad").load_silero_vad()


class _Recorded:
    """Notes the probability of each window, which the library does not return."""

    def __init__(self, model: Any) -> None:
        self._model, self.reset_states = model, model.reset_states
        self.chances: list[float] = []

    def __call__(self, window: Any, sample_rate: int) -> Any:
        chance = self._model(window, sample_rate)
        self.chances.append(chance.item())
        return chance
