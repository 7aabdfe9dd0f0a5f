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
