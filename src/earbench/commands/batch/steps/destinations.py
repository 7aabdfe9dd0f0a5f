"""Where the built-in steps may write.

Within the run's scratch folders a step may replace anything but its own inputs. Elsewhere it
replaces only what an earlier step wrote, so that a slip in a spec cannot cost the user a file.
"""

import os
import shutil
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from earbench.errors import EarbenchError
from earbench.support import outputs

_READ_OPTIONS = ("labels", "classes", "scores")


@dataclass(frozen=True)
class StepFiles:
    """The writer of one step. The first of the `scratch` folders is `{HOSTDIR}`."""

    scratch: tuple[Path, ...]
    inputs: tuple[Path, ...]

    @classmethod
    def of(cls, options: Namespace, scratch: Iterable[Path]) -> Self:
        """Find the inputs among a step's options, and refuse two outputs at one path."""
        given = {name: path for name, path in vars(options).items() if isinstance(path, Path)}
        if "paths" in given and given["paths"].resolve() == given["output"].resolve():
            raise EarbenchError(f"{given['paths']}: --output and --paths each need their own file.")
        inputs = tuple(given[name] for name in _READ_OPTIONS if name in given)
        return cls(tuple(folder.resolve() for folder in scratch), inputs)

    def write(self, path: Path, content: bytes) -> None:
        """Write one of the step's outputs."""
        outputs.require_replaceable(path, outputs.STEP_OUTPUT, inputs=self.inputs, overwrite=True)
        if not any(map(path.resolve().is_relative_to, self.scratch)):
            outputs.write(path, content, outputs.STEP_OUTPUT)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        # The old file may be a hard link to one of the user's, which must not be written through.
        path.unlink(missing_ok=True)
        path.write_bytes(content)

    def write_lines(self, path: Path, lines: Iterable[str]) -> None:
        """Write a list. File names keep their bytes."""
        self.write(path, os.fsencode("".join(f"{line}\n" for line in lines)))

    def empty_folder(self, folder: Path, items: Iterable[Path]) -> None:
        """Make `folder` an empty folder within `{HOSTDIR}`, unless the `items` lie in it."""
        real = folder.resolve()
        if self.scratch[0] not in real.parents:
            raise EarbenchError(
                f"--files {folder} is emptied for each batch: put it in {{HOSTDIR}}."
            )
        parents = {path.parent for path in (*self.inputs, *items)}
        if any(parent.resolve().is_relative_to(real) for parent in parents):
            raise EarbenchError(
                f"--files {folder} is emptied for each batch, and it holds the list or its items. "
                "Give it a folder of its own."
            )
        if folder.exists():
            shutil.rmtree(folder)
        folder.mkdir(parents=True)
