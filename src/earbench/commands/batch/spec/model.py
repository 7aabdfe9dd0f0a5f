"""A spec's test, ready to run. Its texts may hold marks: see `placeholders`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from earbench.commands.batch.spec.placeholders import Words
from earbench.support.secrets.masker import Secret


@dataclass(frozen=True)
class File:
    """A model, input or output file. `key` is its placeholder, such as `files.graph`."""

    key: str
    filename: str
    # A URL or a path on the host. For an output, the path within `{TGTDIR}`.
    location: str
    md5: str | None
    # Where the spec states it.
    where: str

    @property
    def is_url(self) -> bool:
        """Whether it is downloaded."""
        return self.location.lower().startswith(("http://", "https://"))


@dataclass(frozen=True)
class Command:
    """One command. With `step`, the name of a built-in step, `words` are its arguments."""

    words: Words
    step: str | None = None


@dataclass(frozen=True)
class Benchmark:
    """One test of one model."""

    spec: Path
    name: str
    format: str
    identifier: str
    metric: str
    repeat: int
    files: tuple[File, ...]
    inputs: tuple[File, ...]
    outputs: tuple[File, ...]
    # The model's `preprocess`, the test's, the test's `commands` and `postprocess`, the model's.
    set_up: tuple[Command, ...]
    prepare: tuple[Command, ...]
    commands: tuple[Words, ...]
    judge: tuple[Command, ...]
    conclude: tuple[Command, ...]
    environment: Mapping[str, str]
    timeout_s: float | None
    cooldown_s: float
    statistics: tuple[str, ...]
    # Masks for `taskset`, from `cpu-list` and from `platform_args`, which is for Android alone.
    cpu_mask: str | None
    android_cpu_mask: str | None
    secrets: tuple[Secret, ...] = ()

    @property
    def host_commands(self) -> tuple[Command, ...]:
        """The commands of every stage that runs on the host."""
        return *self.set_up, *self.prepare, *self.judge, *self.conclude

    @property
    def title(self) -> str:
        """What a message calls it."""
        return f"{self.name}, test {self.identifier}"
