"""Making the value that a Python tool returned fit to leave its process."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, is_dataclass
from typing import Any

from earbench.errors import EarbenchError


def plain_data(value: Any) -> Any:
    """Return a value as numbers, text, lists and dictionaries, which need no imports to be read."""
    if hasattr(value, "tolist"):  # NumPy's and PyTorch's arrays and numbers
        return value.tolist()
    if value is None or isinstance(value, str | bytes | int | float):
        return value
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, Mapping):
        return {plain_data(key): plain_data(item) for key, item in value.items()}
    if isinstance(value, Iterable):
        return [plain_data(item) for item in value]
    raise EarbenchError(
        f"the tool returned a {type(value).__name__}. Return numbers, text, lists or dictionaries."
    )


def sound_data(value: Any) -> tuple[Any, int | None]:
    """Return `samples` or `(samples, rate)` as floats shaped (frames, channels), and a rate."""
    import numpy as np

    samples, rate = value if isinstance(value, tuple) and len(value) == 2 else (value, None)
    if isinstance(samples, int) and rate is not None:
        samples, rate = rate, samples
    array = np.asarray(samples.detach().cpu() if hasattr(samples, "detach") else samples)
    array = np.atleast_1d(array.squeeze())
    if array.dtype == np.int16:
        array = array / 32768
    if array.dtype.kind != "f" or array.ndim > 2:
        raise EarbenchError(
            "a voice must return (samples, sample_rate), as floats or 16-bit numbers."
        )
    columns = array[:, None] if array.ndim == 1 else max(array, array.T, key=len)
    return columns.astype(np.float32), None if rate is None else int(rate)
