"""What `pitch`, `loudness`, `timbre` and `distance` share: their options, checks and run.

These commands measure as a suite does, but in threads and not as cases of the runner. Threads share
CREPE's weights, and the features of a reference that meets several outputs are made once.
"""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

from earbench.commands.shared.gates import check_requirements, read_requirements
from earbench.commands.shared.options import StrPath
from earbench.commands.synthesis.folders import (
    MOST_NAMED,
    Files,
    Side,
    Warn,
    distinct_sides,
    find_matrix,
    list_set,
)
from earbench.core.metrics import Metric
from earbench.errors import AudioError, EarbenchError, some, suggest
from earbench.runs import Run, RunStore, new_run
from earbench.runs.store import usable_home
from earbench.support.cache import Cache, data_digest
from earbench.support.parallel import map_in_threads
from earbench.support.progress import Progress
from earbench.synth.features import Analysis
from earbench.synth.nas_eval import files as nas_eval
from earbench.synth.pairs import NOT_FINITE, sound_warnings
from earbench.synth.sound import HIGHEST_RATE, LOWEST_RATE, Recording, Sound, channels_of

_CHANNELS = ("first", "mix", "each")

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


@dataclass(frozen=True, kw_only=True)
class Comparing:
    """The options of every folder comparison. Each is the flag of the same name."""

    # `--sr`. By default the files' own rate, which must then be the same for all.
    sample_rate: int | None = None
    # Samples to keep of each file, counted after resampling.
    maxlen: int | None = None
    # "first", "mix" or "each". By default each, but nas-eval's own figures take the first.
    channel: str | None = None
    matrix: str | None = None
    # `--self`
    against_self: bool = False
    legacy: bool = False
    cache: bool = False
    skip_unpaired: bool = False
    allow_short: bool = False
    recursive: bool = False
    jobs: int | None = None
    seed: int = 0
    # Measurements that must hold, such as "si_sdr_db>20".
    require: Collection[str] = ()

    def __post_init__(self) -> None:
        if (rate := self.sample_rate) is not None and not LOWEST_RATE <= rate <= HIGHEST_RATE:
            raise EarbenchError(f"--sr {rate}: give {LOWEST_RATE} to {HIGHEST_RATE} hertz.")
        for flag, value in (("--maxlen", self.maxlen), ("--jobs", self.jobs)):
            if value is not None and value < 1:
                raise EarbenchError(f"{flag} {value}: give 1 or more.")
        if self.channel not in (None, *_CHANNELS):
            raise EarbenchError(
                f"--channel {self.channel}: {suggest(str(self.channel), _CHANNELS)}"
            )


@dataclass(frozen=True)
class FolderOptions:
    """The arguments that all four commands take.

    Attributes:
        references: A folder, or a file.
        reconstructions: What a synthesizer made of them, or a list with that of several.
        options: The flags that the four commands share.
        warn: Hears of warnings as they arise, most of them before any computing.
        progress: Called with the number of finished items, and of all.
        command: The command line that repeats the run, for the record.
    """

    references: StrPath
    reconstructions: StrPath | Sequence[StrPath]
    options: Comparing | None = None
    _: KW_ONLY
    warn: Warn | None = None
    progress: Progress | None = None
    command: Sequence[str] = ()


class FolderRun:
    """A comparison under way: its run, its folders, and its files once they have been checked."""

    def __init__(self, kind: str, given: FolderOptions) -> None:
        self.options = options = given.options or Comparing()
        self.channel = options.channel or ("first" if kind == "timbre" else "each")
        self._warn, self.progress = given.warn, given.progress
        made = given.reconstructions
        self.reference, self.target = Side.at(given.references), None
        self.outputs = distinct_sides([made] if isinstance(made, str | os.PathLike) else made)
        # The record of what was asked and found, which is written to the run at the end.
        self.settings: dict[str, Any] = {
            "references": str(self.reference.path),
            "reconstructions": [str(side.path) for side in self.outputs],
            **asdict(options),
            "require": list(options.require),
        }
        # What `compare` demands to be the same in a baseline.
        self.rules: dict[str, Any] = {"maxlen": options.maxlen}
        self.run = new_run(kind, str(self.reference.path), {}, given.command)
        if options.matrix is not None:
            if len(self.outputs) > 1:
                raise EarbenchError("--matrix takes one folder, which has a folder for each model.")
            roots = self.reference.path, self.outputs[0].path
            matrix = find_matrix(*roots, options.matrix, self.warn)
            self.reference, self.outputs, self.target = matrix.source, matrix.outputs, matrix.target
            self.run.subject += f" ({matrix.source.name} to {matrix.target.name})"
        self.folders = [self.reference.path, *(side.path for side in self.outputs)]
        # The folders that meet the references, each with its key in nas-eval's results.
        self.subjects = self._subjects()
        cache = Cache(usable_home() / "cache" / "features")
        self.analysis = Analysis(
            legacy=options.legacy, cache=cache if options.cache else None, seed=options.seed
        )
        self._gates = read_requirements(options.require, None)
        self.sounds: dict[Path, list[Sound]] = {}

    def _subjects(self) -> dict[Side, str]:
        reference, outputs = self.reference, {side.name: side.path for side in self.outputs}
        own_key, *keys = nas_eval.result_keys(reference.name, reference.path, outputs)
        subjects = dict(zip(self.outputs, keys, strict=True))
        own = Side(f"{reference.name} (self)" if "self" in outputs else "self", reference.path)
        return {own: own_key} | subjects if self.options.against_self else subjects

    @property
    def required(self) -> list[str]:
        """The metrics that `--require` names."""
        return [gate.metric for gate in self._gates]

    def require_known(self, metrics: Iterable[Metric]) -> None:
        """Refuse, before the work, a requirement on anything but these."""
        read_requirements(self.options.require, [metric.name for metric in metrics])

    def warn(self, message: str) -> None:
        """Say something once, and keep it in the run."""
        if message not in self.run.warnings:
            self.run.warnings.append(message)
            if self._warn:
                self._warn(message)

    def warn_of_files(self, side: Side, warnings: Iterable[tuple[str, Iterable[str]]]) -> None:
        """Say each sentence once, with the files that it is about."""
        about: dict[str, dict[str, None]] = {}
        for name, sentences in warnings:
            for sentence in sentences:
                about.setdefault(sentence, {})[name] = None
        for sentence, names in about.items():
            self.warn(f"{side.name}: {some(names, MOST_NAMED)}: {sentence}")

    def check_files(self, paths: Iterable[Path]) -> None:
        """Decode every file once, refuse all bad ones together, and settle rate and channels."""
        wanted = list(dict.fromkeys(paths))
        surveys = self.map(_survey, wanted, shown=False)
        if problems := [one for one in surveys if isinstance(one, str)]:
            if len(problems) > MOST_NAMED:
                problems[MOST_NAMED:] = [f"... and {len(problems) - MOST_NAMED:,} more."]
            if len(problems) > 1:
                problems.insert(0, "Some files cannot be scored. Replace or remove them:")
            raise AudioError("\n  ".join(problems))
        recordings = {x: y for x, y in zip(wanted, surveys, strict=True) if not isinstance(y, str)}
        for recording in recordings.values():
            if recording.flaw:
                self.warn(recording.flaw)
        rate = self.settings["sample_rate"] = self.options.sample_rate or _only_rate(recordings)
        wide = [str(path) for path, one in recordings.items() if len(one.peaks) > 1]
        self.rules |= {"channel": self.channel} if wide else {}
        if wide and self.channel == "first" and not self.options.channel:
            if self._gates:
                raise EarbenchError(
                    f"--require would see only the first channel of {some(wide)}, as nas-eval "
                    "does. Add --channel each, mix or first."
                )
            self.warn(
                f"As in nas-eval, the figures are those of the first channel of {some(wide)}. "
                "Choose with --channel first, mix or each."
            )
        for path, recording in recordings.items():
            self.sounds[path] = channels_of(recording, rate, self.channel, self.options.maxlen)

    def check_sets(
        self, references: list[Side], outputs: list[Side], families: Sequence[str]
    ) -> dict[Path, Files]:
        """List and check sets that need not be paired, and return the files of each folder."""
        roles = {side.path: (side, "output") for side in (*references, *outputs)}
        roles |= {side.path: (side, "reference") for side in references}
        recursive = self.options.recursive
        sets = {path: list_set(path, roles, self.warn, recursive=recursive) for path in roles}
        self.check_files(path for files in sets.values() for path in files.values())
        self.record_references(sets[self.reference.path])
        for folder, (side, role) in roles.items():
            sounds = ((name, x) for name, path in sets[folder].items() for x in self.sounds[path])
            self.warn_of_files(side, ((x, sound_warnings(y, role, families)) for x, y in sounds))
        return sets

    def record_references(self, references: Mapping[str, Path]) -> None:
        """Record a digest of the references, by which two runs are known to be comparable."""
        recordings = [self.sounds[path][0].recording for path in references.values()]
        digests = self.map(lambda one: one.digest, recordings, shown=False)
        self.settings["data"] = data_digest(list(references), digests)
        rate = self.settings["sample_rate"]
        self.rules["sample_rate"] = rate if any(x.sample_rate != rate for x in recordings) else None

    def prepare(self, feature: Callable[[Sound], object]) -> None:
        """Make a feature of every sound, the longest first so that the threads end together."""
        sounds = [sound for channels in self.sounds.values() for sound in channels]
        self.map(feature, sorted(sounds, key=lambda sound: -sound.length))

    def map(
        self, work: Callable[[_Job], _Result], jobs: Sequence[_Job], *, shown: bool = True
    ) -> list[_Result]:
        """Work on all cores."""
        return map_in_threads(work, jobs, self.options.jobs, self.progress if shown else None)

    def finish(self) -> Run:
        """Save the run, and return it."""
        self.run.settings = self.settings | {"rules": {"": self.rules}}
        check_requirements(self._gates, self.run)
        RunStore().save(self.run)
        return self.run


def _survey(path: Path) -> Recording | str:
    try:
        recording = Recording.from_file(path)
    except AudioError as error:
        return str(error)
    if recording.is_finite:
        return recording
    return f"{path}: the recording {NOT_FINITE}. If a model made it, the model has diverged."


def _only_rate(recordings: Mapping[Path, Recording]) -> int:
    counts = Counter(one.sample_rate for one in recordings.values())
    example = {one.sample_rate: path for path, one in reversed(list(recordings.items()))}
    rate = min(counts)
    if len(counts) > 1:
        rates = "; ".join(f"{n:,} at {x} Hz, such as {example[x]}" for x, n in counts.most_common())
        raise EarbenchError(
            f"The files have different sample rates ({rates}). The figures depend on the rate, so "
            f"choose one with --sr, such as --sr {max(rate, LOWEST_RATE)}."
        )
    if not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise EarbenchError(
            f"{example[rate]}: its rate of {rate} Hz is outside {LOWEST_RATE} to {HIGHEST_RATE} "
            "Hz. Choose another with --sr."
        )
    return rate
