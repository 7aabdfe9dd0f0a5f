"""The options of `earbench batch`."""

import math
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path

from earbench.commands.shared.options import Options, StrPath
from earbench.errors import EarbenchError

_Value = str | int | float


@dataclass(frozen=True)
class BatchOptions(Options):
    """How every benchmark of a run is read and carried out.

    Attributes:
        spec: FAI-PEP's JSON. It runs programs, like a Makefile.
        targets: Each is `local`, `ssh://HOST` or `adb://SERIAL`, and runs every batch.
        shard: Split the batches among the targets instead, and pool the results.
        platforms: Without `targets`, "android" means every adb device, and "host" this machine.
        string_map: Values for placeholders, which replace the spec's fields of the same name.
        program: What `{program}` is: a file to send, or a program that the target has.
        host_programs: Programs on this machine, by the name of their placeholder.
        model_cache: Where downloads are kept. The default is `models`, beside the runs.
        root_model_dir: The folder of locations that start with `//`.
        timeout_s: The limit of each command. The spec's `timeout` overrides it on the target.
        batch_mb: The most that a target may hold. The default is half of its free space.
        overlap: Prepare the next batch while one runs. By default that is done only if every step
            of a batch is built in. True says that the spec's own programs share no files.
        resume: Go on with the last unfinished run of this spec, if nothing has changed.
    """

    spec: StrPath
    _: KW_ONLY
    targets: Sequence[str] = ()
    shard: bool = False
    platforms: str | None = None
    string_map: Mapping[str, _Value | list[_Value]] | None = None
    program: StrPath | None = None
    host_programs: Mapping[str, StrPath] | None = None
    model_cache: StrPath | None = None
    root_model_dir: StrPath | None = None
    timeout_s: float = 300
    batch_mb: float | None = None
    overlap: bool | None = None
    resume: bool = False

    def __post_init__(self) -> None:
        """Check the limits."""
        for flag, limit in (("--timeout", self.timeout_s), ("--batch-mb", self.batch_mb)):
            if limit is not None and not 0 < limit < math.inf:
                raise EarbenchError(f"{flag} must be a number above 0.")

    @cached_property
    def placeholders(self) -> dict[str, _Value | list[_Value]]:
        """The `string_map`, with any path as text."""
        given = (self.string_map or {}).items()
        return {key: os.fspath(x) if isinstance(x, Path) else x for key, x in given}

    @cached_property
    def executable(self) -> str | None:
        """The absolute path of `program`, or else the name of a program that the target has."""
        return _find_program(self.program, "--program", on_host=False) if self.program else None

    @cached_property
    def host_executables(self) -> dict[str, str]:
        """The same of `host_programs`."""
        return {
            name: _find_program(path, f"--host-program {name}", on_host=True)
            for name, path in (self.host_programs or {}).items()
        }


def _find_program(path: StrPath, flag: str, *, on_host: bool) -> str:
    text = os.path.expanduser(path)  # noqa: PTH111
    if Path(text).is_file():
        if not os.access(text, os.X_OK):
            raise EarbenchError(f"{flag}: {text} is not executable. Try: chmod +x {text}")
        return str(Path(text).absolute())
    if "/" in text or (on_host and not shutil.which(text)):
        raise EarbenchError(f"{flag}: there is no program {text}.")
    return text
