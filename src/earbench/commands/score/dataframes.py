"""DataFrames as the inputs of `score`. They are read as tables are, so every rule is the same."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any


def is_dataframe(thing: object) -> bool:
    """Tell without importing pandas, which is optional."""
    return hasattr(thing, "to_csv") and hasattr(thing, "columns")


@contextmanager
def as_files(truth: Any, estimates: Any) -> Iterator[tuple[Path, list[Path]]]:
    """Give the paths of the truth and the estimates, with each DataFrame in a temporary file."""
    if is_dataframe(estimates) or isinstance(estimates, str | os.PathLike):
        estimates = [estimates]
    if not isinstance(estimates, Mapping):
        listed = list(estimates)
        estimates = {
            f"estimate{at if len(listed) > 1 else ''}": x for at, x in enumerate(listed, 1)
        }
    if not any(map(is_dataframe, (truth, *estimates.values()))):
        yield Path(truth), [Path(estimate) for estimate in estimates.values()]
        return
    with TemporaryDirectory() as folder:
        paths = [_saved(x, Path(folder, "estimates"), str(name)) for name, x in estimates.items()]
        yield _saved(truth, Path(folder), "truth"), paths


def _saved(table: Any, folder: Path, name: str) -> Path:
    if not is_dataframe(table):
        return Path(table)
    folder.mkdir(exist_ok=True)
    path = folder / f"{name.replace('/', '-')}.csv"
    table.to_csv(path, index=any(table.index.names))
    return path
