"""All that models need of PyTorch, which is imported only once a model turns out to use it."""

import sys
import warnings
import zipfile
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

from earbench.audio import Samples
from earbench.errors import EarbenchError

_CHECKPOINT_SUFFIXES = (".ckpt", ".safetensors", ".pth", ".pt", ".bin", ".pkl")
_EXPORT = (
    "Load it into your model and export that, with torch.jit.script(model.eval()).save('model.ts') "
    "(for RAVE: rave export --run RUN --streaming). Or write a function that loads it and "
    "returns the model, and give file.py:function."
)


class MissingTorchError(EarbenchError, ImportError):
    """Something needs the `torch` extra."""

    def __init__(self, needer: str) -> None:
        super().__init__(
            f"{needer} needs PyTorch, which is not installed. In earbench's checkout, run: "
            'pip install ".[torch]"'
        )


def is_torch_module(thing: object) -> bool:
    """Tell without importing PyTorch: whoever made a module has imported it already."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(thing, torch.nn.Module)


def load_torchscript(path: Path, device: str) -> Any:
    """Load an exported model. Other files are told apart by their listing, never unpickled."""
    parts = set()
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            parts = {name.partition("/")[2] for name in archive.namelist()}
    if "constants.pkl" not in parts:
        raise EarbenchError(f"{path}: {_why_not_torchscript(path, parts)}")
    try:
        import torch
    except ModuleNotFoundError as error:
        raise MissingTorchError(f"{path}: a TorchScript file") from error
    place = checked_device(device)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*torch.jit.load.*")
            return torch.jit.load(path, map_location=place)  # type: ignore[no-untyped-call]
    except RuntimeError as error:
        reason = str(error).strip().partition("\n")[0]
        raise EarbenchError(
            f"{path}: PyTorch {torch.__version__} cannot load this file: {reason} Export it again."
        ) from error


def checked_device(name: str) -> Any:
    """Return the device, if it is there. Falling back would time the wrong hardware."""
    import torch

    try:
        device = torch.device(name.lower())
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0][:200].rstrip(".")
        raise EarbenchError(
            f"PyTorch cannot use the device {name!r}: {reason}. Try --device cpu."
        ) from error
    return device


def on_samples(
    module: Any, call: Callable[..., Any], device: str | None
) -> Callable[[Samples], Any]:
    """Adapt `call`, which takes a tensor shaped (1, channels, samples), to NumPy samples."""
    import torch

    tensors = chain(module.parameters(), module.buffers())
    first = next((tensor for tensor in tensors if tensor.is_floating_point()), torch.empty(0))
    place = checked_device(device) if device else _device_of(module, first)

    def process(samples: Samples) -> Any:
        with torch.no_grad():
            rows = torch.from_numpy(samples).view(len(samples), -1).T.contiguous()
            return call(rows[None].to(place, first.dtype))

    return process


def without_gradients(call: Callable[[], object]) -> Callable[[], object]:
    """Let `call` change a module's tensors in place."""
    import torch

    return torch.no_grad()(lambda: call())


def _device_of(module: Any, first: Any) -> Any:
    stated = module.current_device() if hasattr(module, "current_device") else None
    # A wrapper says "cpu" by default, also when it was built around a model that lies elsewhere.
    return first.device if stated is None or str(stated) == "cpu" else stated


def _why_not_torchscript(path: Path, parts: set[str]) -> str:
    with path.open("rb") as stream:
        start = stream.read(9)
    if "archive_format" in parts:
        return (
            "this is an exported model, but not TorchScript. Load it in a function that takes and "
            "returns samples, and give model.py:function."
        )
    is_pickle, is_safetensors = start[:1] == b"\x80", start[8:] == b"{"
    if "data.pkl" in parts or is_pickle or is_safetensors:
        return f"this is a training checkpoint, not a TorchScript file that can be run. {_EXPORT}"
    if not parts and start.startswith(b"PK\3\4"):
        return "this archive is cut short or damaged. Copy or export it again."
    if start and path.suffix.lower() in _CHECKPOINT_SUFFIXES:
        return f"this is not a TorchScript file. Is it a training checkpoint? {_EXPORT}"
    return "this is not a model. Give file.py:function, file.py:Wrapper or a TorchScript file."
