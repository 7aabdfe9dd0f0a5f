"""What a model's supervised child process runs."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import soundfile

from earbench.audio import Samples
from earbench.synth.models.synthesizer import Model, render_samples
from earbench.tools.python.hosted_models import load_supervised, trial_counter

_TRIALS_PER_SIGNAL = 20
# Each child has one model.
_loaded: list[Model] = []


def render(
    samples: Samples,
    sample_rate: int,
    *,
    spec: str,
    settings: dict[str, Any],
    device: str,
    block_size: int | None,
    destination: str | None,
    seed: int,
    mono: bool,
    latency_file: str | None = None,
) -> bool:
    """Write the model's output, and say whether the channels were mixed for it.

    Without a `destination`, only get ready, which is not timed.
    """
    if not _loaded:
        _loaded.append(load_supervised(spec, device, settings, mono))
    [model] = _loaded
    samples = samples.reshape(len(samples), -1)
    model.channels = model.channels and samples.shape[1]
    if latency_file:
        Path(latency_file).write_text(_latency(model.sample_rate or sample_rate, block_size, seed))
    if destination is None:
        model.restore(model.sample_rate or sample_rate, block_size)
        return False
    made = render_samples(model, samples, sample_rate, block_size=block_size, seed=seed)
    soundfile.write(destination, made, sample_rate, format="RF64", subtype="FLOAT")
    return samples.shape[1] > 1 and not model.takes_channels


@cache
def _latency(sample_rate: int, block_size: int | None, seed: int) -> str:
    """Return, as JSON, the median latency on the usual test signals."""
    from earbench.synth.latency.figures import measure_briefly
    from earbench.synth.latency.trials import Method

    method = Method(sample_rate, _TRIALS_PER_SIGNAL, seed=seed, block_size=block_size)
    _loaded[0].restore(sample_rate, block_size)
    return json.dumps(measure_briefly(_loaded[0], method, trial_counter()))
