"""A model inside a supervised child: it tells the parent which time limit holds, and when."""

import time
from collections.abc import Mapping
from typing import Any

from earbench.support.progress import Progress
from earbench.synth.models.synthesizer import Model, load_model
from earbench.tools.python.messages import Notice
from earbench.tools.python.worker import notify

# Each notice wakes the parent, which would disturb a model that is being timed.
_NOTICE_EVERY_S = 0.05


def load_supervised(spec: str, device: str, config: Mapping[str, Any], mono: bool) -> Model:
    """Load a model that is given the time for loading whenever it is loaded again."""
    return load_model(
        spec,
        device=device,
        config=config,
        mono=mono,
        on_stage=lambda loading: notify(Notice(loading)),
    )


def trial_counter() -> Progress:
    """Return a function that tells the parent of finished trials, so each has its own limit."""
    last = time.monotonic()

    def count(done: int, total: int) -> None:
        nonlocal last
        if done == total or time.monotonic() - last > _NOTICE_EVERY_S:
            notify(Notice(done=done, total=total))
            last = time.monotonic()

    return count
