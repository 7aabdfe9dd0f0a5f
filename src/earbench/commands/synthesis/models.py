"""What `latency`, `response` and `render` share: how a model is named, loaded and fed."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import KW_ONLY, dataclass
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from earbench.commands.shared.options import Options
from earbench.errors import EarbenchError
from earbench.support.secrets.variables import Settings
from earbench.synth.models.synthesizer import Model
from earbench.targets.local import LocalTarget
from earbench.tasks.audio.programs import command_tool, is_command, program_model
from earbench.tools.programs.program import Program
from earbench.tools.python.hosted_models import load_supervised
from earbench.tools.python.hosting import Host, hosting
from earbench.tools.supervision import Allowance
from earbench.tools.tool import Workspace

_USUAL_RATE = 48_000


@dataclass(frozen=True)
class ModelOptions(Options):
    """A model or a program, which runs in a child process.

    Attributes:
        model: `file.py:name`; a TorchScript, ONNX or VST3 file; or a command with `{source}`.
        sample_rate: The rate to work at, if the model does not state its own.
        block_size: Feed the model this many samples at a time.
        mono: If false, a model is given (frames, channels).
        bits: The depth of the files that a program is given: 16, 24, or 32 for floats.
        device: Where a PyTorch model runs.
        config: The model's keyword arguments.
        timeout: Seconds for each trial or recording.
        load_timeout: Seconds to load the model.
    """

    model: str
    _: KW_ONLY
    sample_rate: int | None = None
    block_size: int | None = None
    mono: bool = True
    bits: int = 32
    device: str = "cpu"
    config: Mapping[str, Any] | None = None
    timeout: float | None = None
    load_timeout: float | None = None

    @property
    def is_program(self) -> bool:
        """Whether the model is a command line."""
        return is_command(str(self.model))

    @property
    def name(self) -> str:
        """What results call the model."""
        return self._program().name if self.is_program else Path(self.model).name

    @property
    def shown(self) -> str:
        """The model as a run records it, without secrets."""
        return (
            shlex.join(self._program().command.template()) if self.is_program else str(self.model)
        )

    @property
    def subject(self) -> str:
        """What tells the history of this model's runs from others."""
        return self.shown if self.is_program else str(Path(self.model).absolute())

    @contextmanager
    def hosted(self, load: Callable[..., Model] = load_supervised) -> Iterator[Host[Model]]:
        """Load the model in its child process. A program is started anew for each signal."""
        if self.is_program:
            with closing(LocalTarget()) as target:
                yield Host(
                    program_model(self._program(), Workspace(target), self.bits, mono=self.mono)
                )
            return
        name, settings = str(self.model), Settings.of(self.config or {})
        make = partial(load, name, self.device, dict(settings), self.mono)
        with hosting(name, make, self._allowance, has_secrets=bool(settings.secrets)) as host:
            yield host

    def working_rate(self, host: Host[Model]) -> int:
        """Return the rate for test signals. A program or a plug-in works at any."""
        rate = host.apply(partial(Model.rate, asked=self.sample_rate))
        if rate is None and not host.apply(attrgetter("takes_any_rate")):
            raise EarbenchError(
                f"{self.model}: it does not state its sample rate. Add it, as --sr 44100."
            )
        return rate or _USUAL_RATE

    @property
    def _allowance(self) -> Allowance:
        return Allowance(self.timeout, load_timeout_s=self.load_timeout, is_from_flags=True)

    def _program(self) -> Program:
        return command_tool(str(self.model), self.config or {}, self._allowance)
