"""The base class with which a PyTorch model is made ready for evaluation."""

from collections.abc import Callable
from contextlib import suppress
from typing import Self

from earbench.synth.models.pytorch import MissingTorchError

try:
    import torch
except ModuleNotFoundError as error:
    raise MissingTorchError("ModelWrapper") from error


class ModelWrapper(torch.nn.Module):
    """Subclass this, with `forward`, `sample_rate` and, if the model has state, `reset`."""

    device: torch.device | str = torch.device("cpu")

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Turn audio shaped (1, 1, samples) into audio of the same shape."""
        raise NotImplementedError(f"{type(self).__name__} must define forward(x)")

    def reset(self) -> None:
        """Forget all earlier audio: clear caches, delay lines and recurrent state."""

    def sample_rate(self) -> int | None:
        """Return the rate, in hertz, that the model works at."""
        return None

    def current_device(self) -> torch.device | str:
        """Return the device that the input is sent to."""
        return self.device

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Self:
        """Follow `to`, `cuda` and `cpu`, which all come through here."""
        moved = fn(torch.empty(0, device=self.device)).device
        # A subclass may have made `device` a property.
        with suppress(AttributeError):
            self.device = moved
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        return self
