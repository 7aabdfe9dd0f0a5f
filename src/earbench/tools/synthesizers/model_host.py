"""What a model's supervised child process runs."""

import json
import time
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import soundfile

from earbench.audio import Samples
from earbench.synth.models import Model, load_model, render_samples
from earbench.tools.messages import Notice
from earbench.tools.worker import notify

_TRIALS_PER_SIGNAL = 20
# Each notice wakes the parent, which would disturb a model that is being timed.
_NOTICE_EVERY_S = 0.05
# Each child has one model.
_loaded: list[Model] = []


def load_supervised(spec: str, device: str, config: Mapping[str, Any]) -> Model:
    """Load a model that tells the supervisor whenever it loads, so that the right limit holds."""
    return load_model(
        spec, device=device, config=config, on_stage=lambda loading: notify(Notice(loading))
    )


def trial_counter() -> Callable[[int, int], None]:
    """Return a function that tells the supervisor of finished trials. Each has its own limit."""
    last = time.monotonic()

    def count(done: int, total: int) -> None:
        nonlocal last
        if done == total or time.monotonic() - last > _NOTICE_EVERY_S:
            notify(Notice(done=done, total=total))
            last = time.monotonic()

    return count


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
    latency_file: str | None = None,
) -> None:
    """Write the model's output. Without a `destination`, only get ready, which is not timed."""
    if not _loaded:
        _loaded.append(load_supervised(spec, device, settings))
    [model] = _loaded
    if latency_file:
        Path(latency_file).write_text(_latency(model.sample_rate or sample_rate, block_size, seed))
    if destination is None:
        model.restore(model.sample_rate or sample_rate, block_size)
        return
    made = render_samples(model, samples, sample_rate, block_size=block_size, seed=seed)
    soundfile.write(destination, made, sample_rate, format="RF64", subtype="FLOAT")


@cache
def _latency(sample_rate: int, block_size: int | None, seed: int) -> str:
    """Return, as JSON, the median latency on the usual test signals."""
    from earbench.synth.latency import figures
    from earbench.synth.latency.signals import TestSuiteConfig
    from earbench.synth.latency.trials import Bench, Method

    method = Method(sample_rate, _TRIALS_PER_SIGNAL, seed=seed, block_size=block_size)
    _loaded[0].restore(sample_rate, block_size)
    tests = Bench(_loaded[0], method).run_all(method.bursts(TestSuiteConfig()), trial_counter())
    overall = (x for x in figures.measurements(tests, method, None, {}) if x.is_overall)
    return json.dumps({x.metric: x.value for x in overall})
