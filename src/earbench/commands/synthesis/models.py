"""What `earbench latency` and `earbench render` share: how a model is named, loaded and fed."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

from earbench.commands.shared.options import Options
from earbench.support.secrets.variables import Settings
from earbench.synth.models.synthesizer import Model
from earbench.tools.python.hosted_models import load_supervised
from earbench.tools.python.hosting import Host, hosting
from earbench.tools.supervision import Allowance


@dataclass(frozen=True)
class ModelOptions(Options):
    """A model, which runs in a child process.

    Attributes:
        model: `file.py:name`, or a TorchScript file.
        sample_rate: The rate to work at, if the model does not state its own.
        block_size: Feed the model this many samples at a time.
        device: Where a PyTorch model runs.
        config: The model's keyword arguments.
        timeout: Seconds for each trial or recording.
        load_timeout: Seconds to load the model.
    """

    model: str
    _: KW_ONLY
    sample_rate: int | None = None
    block_size: int | None = None
    device: str = "cpu"
    config: Mapping[str, Any] | None = None
    timeout: float | None = None
    load_timeout: float | None = None

    def hosted(
        self, load: Callable[..., Model] = load_supervised
    ) -> AbstractContextManager[Host[Model]]:
        """Load the model in its child process."""
        name, settings = str(self.model), Settings.of(self.config or {})
        allowance = Allowance(self.timeout, load_timeout_s=self.load_timeout)
        make = partial(load, name, self.device, dict(settings))
        return hosting(name, make, allowance, has_secrets=bool(settings.secrets))
