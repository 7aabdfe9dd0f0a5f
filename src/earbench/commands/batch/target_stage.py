"""A target's part of a batch: push, run, pull and delete."""

import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from earbench.commands.batch.execution import run_command
from earbench.commands.batch.files import contents, require_md5
from earbench.commands.batch.journal import Notes
from earbench.commands.batch.options import BatchOptions
from earbench.commands.batch.spec.model import Benchmark
from earbench.commands.batch.spec.placeholders import DEVICEHASH, INDEX, PROGRAM, TGTDIR, fill
from earbench.errors import EarbenchError, ToolError
from earbench.targets.target import Outcome, Target, TargetLostError

_ATTEMPTS = 3
# The rest of the free space is left for outputs, and for the device's own needs.
_SHARE_OF_FREE_SPACE = 0.5


class TooBigError(EarbenchError):
    """A batch does not fit on its target."""


class Station:
    """One target, with a model's files on it. One thread uses it at a time."""

    def __init__(
        self, target: Target, benchmark: Benchmark, options: BatchOptions, model: Mapping[str, Path]
    ) -> None:
        self.target, self._benchmark, self._options = target, benchmark, options
        self.device = target.name.rpartition("://")[2]
        self._names = {file.key: f"model/{file.filename}" for file in benchmark.files}
        paths = dict(model)
        # A program that is not a file here is one that the target has.
        if options.executable and Path(options.executable).is_absolute():
            self._names[PROGRAM] = f"program/{Path(options.executable).name}"
            paths[PROGRAM] = Path(options.executable)
        self._deployed = dict(x for key in paths for x in contents(self._names[key], paths[key]))
        self._deployed_bytes = _size(self._deployed)
        self._home: str | None = None
        self._room: float | None = options.batch_mb and options.batch_mb * 1e6
        mask = benchmark.android_cpu_mask if target.name.startswith("adb:") else None
        mask = mask or benchmark.cpu_mask
        self._prefix = ["taskset", mask] if mask else []

    def run(self, values: Mapping[str, str], inputs: Mapping[str, Path], into: Path) -> Notes:
        """Run one batch, from a fresh folder each time that it dies with the connection."""
        attempt = 1
        while True:
            try:
                notes = self._attempt(values, inputs, into)
            except TargetLostError as error:
                if error.for_good or attempt == _ATTEMPTS:
                    raise
                attempt += 1
            else:
                notes.spent["attempts"] = attempt
                return notes

    def _attempt(self, values: Mapping[str, str], inputs: Mapping[str, Path], into: Path) -> Notes:
        held = self._deployed_bytes + _size(inputs)
        self._set_up(held)
        # Inputs lie apart, so that none can be taken for an output of the same name.
        folder, pushed = self.target.make_folder(), self.target.make_folder()
        try:
            self.target.push(inputs, pushed)
            notes = self._run_commands(self._on_target(values, pushed, folder), folder)
            held += self._pull(values, folder, into)
        finally:
            self._remove(pushed)
            self._remove(folder)
        if self._options.batch_mb:
            self._require_room(held, "inputs and outputs")
        notes.spent["target_mb"] = held / 1e6
        return notes

    def _set_up(self, needed: int) -> None:
        """Check the room, and send the model once. A target that fails in this is of no use."""
        try:
            if self._room is None:
                self._room = (self.target.free_bytes() or math.inf) * _SHARE_OF_FREE_SPACE
            self._require_room(needed, "inputs")
            if self._home is None:
                home = self.target.make_folder()
                try:
                    self.target.push(self._deployed, home, verify=True)
                except EarbenchError:
                    self._remove(home)
                    raise
                self._home = home
        except TargetLostError:
            raise
        except ToolError as error:
            raise TargetLostError(str(error), for_good=True) from error

    def _on_target(self, values: Mapping[str, str], pushed: str, folder: str) -> dict[str, str]:
        benchmark = self._benchmark
        paths = {key: f"{self._home}/{name}" for key, name in self._names.items()}
        paths |= {x.key: f"{pushed}/{fill(x.filename, values)}" for x in benchmark.inputs}
        paths |= {x.key: f"{folder}/{fill(x.location, values)}" for x in benchmark.outputs}
        return {**values, **paths, TGTDIR: f"{folder}/", DEVICEHASH: self.device}

    def _run_commands(self, values: Mapping[str, str], folder: str) -> Notes:
        benchmark, notes = self._benchmark, Notes()
        environment = {name: fill(text, values) for name, text in benchmark.environment.items()}
        outcomes: list[Outcome] = [
            run_command(
                self.target,
                [*self._prefix, *(fill(word, values) for word in words)],
                folder,
                benchmark.timeout_s or self._options.timeout_s,
                notes.observed,
                measure_memory=True,
                environment=environment,
            )
            for words in benchmark.commands
        ]
        notes.spent["target"] = self.target.name
        for name, combine in (("wall_s", sum), ("cpu_s", sum), ("peak_rss_mb", max)):
            figures = [getattr(outcome, name) for outcome in outcomes]
            notes.spent[name] = None if None in figures else combine(figures)
        return notes

    def _pull(self, values: Mapping[str, str], folder: str, into: Path) -> int:
        """Fetch every output, and return their size."""
        wanted = {fill(x.location, {INDEX: values[INDEX]}): x for x in self._benchmark.outputs}
        present = self.target.pull(folder, list(wanted), into) if wanted else []
        for name, file in wanted.items():
            if name not in present:
                raise ToolError(f"the commands did not write {{TGTDIR}}/{name}, for {file.key}.")
            require_md5(file, into / name, ToolError)
        return _size({name: into / name for name in wanted})

    def _require_room(self, needed: int, what: str) -> None:
        if self._room and needed > self._room:
            limit = "--batch-mb allows" if self._options.batch_mb else "half of its free space is"
            remedy = "Cut smaller batches, with a higher `repeat`"
            remedy = "Use a smaller model" if self._deployed_bytes > self._room else remedy
            raise TooBigError(
                f"the batch needs {needed / 1e6:.4g} MB on {self.target.name}, and {limit} "
                f"{self._room / 1e6:.4g} MB. The model and the program take "
                f"{self._deployed_bytes / 1e6:.4g} MB, and its {what} the rest. {remedy}, "
                f"or {'raise --batch-mb' if self._options.batch_mb else 'free some space'}."
            )

    def _remove(self, folder: str) -> None:
        # What was pulled is still good, and closing the target removes the folder in any case.
        with suppress(TargetLostError):
            self.target.remove(folder)


def _size(files: Mapping[str, Path]) -> int:
    return sum(path.stat().st_size for path in files.values())
