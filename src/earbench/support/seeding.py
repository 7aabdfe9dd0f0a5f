"""Seeding the global random generators that users' code draws from."""

import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

import numpy as np

from earbench.errors import EarbenchError


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the global generators of Python, NumPy and PyTorch, and put them back afterwards.

    PyTorch is also seeded if the code within is the first to import it.
    """
    if not 0 <= seed < 1 << 64:
        raise EarbenchError(f"The seed must be from 0 to 2^64 - 1, not {seed}.")
    torch = sys.modules.get("torch")
    before = random.getstate(), np.random.get_state(), torch and torch.get_rng_state()
    random.seed(seed)
    np.random.seed(seed % (1 << 32))
    finder = _SeedTorchOnImport(seed)
    if torch:
        torch.manual_seed(seed)
    else:
        sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        random.setstate(before[0])
        np.random.set_state(before[1])
        if torch:
            torch.set_rng_state(before[2])
        elif finder in sys.meta_path:
            sys.meta_path.remove(finder)


class _SeedTorchOnImport:
    """An import hook. Importing PyTorch beforehand would cost seconds for code that lacks it."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == "torch" else None
        if spec is None or spec.origin is None:
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_seed(module: ModuleType) -> None:
            del loader.exec_module
            execute(module)
            module.manual_seed(self._seed)

        loader.exec_module = execute_and_seed
        return spec
