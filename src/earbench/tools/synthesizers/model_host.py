"""What a model's supervised child process runs."""

from typing import Any

import soundfile

from earbench.audio import Samples
from earbench.synth.models import Model, load_model, render_samples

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
) -> None:
    """Write the model's output. Without a `destination`, only get ready, which is not timed."""
    if not _loaded:
        _loaded.append(load_model(spec, device=device, config=settings))
    [model] = _loaded
    if destination is None:
        model.restore(model.sample_rate or sample_rate, block_size)
        return
    made = render_samples(model, samples, sample_rate, block_size=block_size)
    soundfile.write(destination, made, sample_rate, format="RF64", subtype="FLOAT")
