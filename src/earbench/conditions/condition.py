"""A chain of effects with their settings, and how it is applied."""

import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from earbench.audio import Audio
from earbench.conditions.catalogue import CLEAN, find_effect
from earbench.conditions.degraded import Degraded
from earbench.conditions.effect import Parameter
from earbench.errors import EarbenchError

_LARGEST_TIME_SCALE = 16


@dataclass(frozen=True)
class Range:
    """A strength that is drawn anew for each seed."""

    low: float
    high: float

    def draw(self, parameter: Parameter, rng: "np.random.Generator") -> float:
        """Draw evenly from the values that `parameter` takes."""
        if parameter.choices:
            within = [c for c in map(float, parameter.choices) if self.low <= c <= self.high]
            return within[rng.integers(len(within))]
        if parameter.is_whole:
            return float(rng.integers(int(self.low), int(self.high), endpoint=True))
        # Few digits, so that the text of what was drawn is both short and exact.
        drawn = float(f"{rng.uniform(self.low, self.high):.6g}")
        return min(max(drawn, self.low), self.high)


@dataclass(frozen=True)
class File:
    """A file's name as the user wrote it, and its absolute path."""

    written: str
    path: Path


@dataclass(frozen=True)
class Files:
    """The recordings of a folder or a glob, of which one is drawn anew for each seed."""

    written: str
    # What `written` is relative to.
    folder: Path
    # Absolute, and as text, since thousands of them are sent to a worker with each case.
    paths: tuple[str, ...] = field(hash=False, repr=False)

    def draw(self, rng: "np.random.Generator") -> File:
        """Draw one. Each is as likely as any other, whatever its length."""
        path = Path(self.paths[rng.integers(len(self.paths))])
        is_inside = path.is_relative_to(self.folder)
        return File(str(path.relative_to(self.folder) if is_inside else path), path)


Value = float | str | Range | File | Files


def value_text(value: Value) -> str:
    """Write a value so that it reads back the same."""
    if isinstance(value, Range):
        return f"{value_text(value.low)}..{value_text(value.high)}"
    if isinstance(value, File | Files):
        if re.fullmatch(r"[\w./~*?-]+", value.written):
            return value.written
        return '"' + value.written.replace('"', '""') + '"'
    return value if isinstance(value, str) else repr(value + 0.0).removesuffix(".0")


@dataclass(frozen=True)
class Step:
    """One effect, with the settings that were given for it."""

    effect: str
    settings: tuple[tuple[str, Value], ...] = ()

    @property
    def text(self) -> str:
        """The step in the notation."""
        settings = ",".join(f"{name}={value_text(value)}" for name, value in self.settings)
        return f"{self.effect}:{settings}" if settings else self.effect

    def drawn(self, rng: "np.random.Generator") -> Self:
        """Return the step with a number in place of each range, and one file in place of many."""
        parameters = {p.name: p for p in find_effect(self.effect).parameters}
        settings = dict(self.settings)
        for name, value in self.settings:
            if isinstance(value, Range):
                settings[name] = value.draw(parameters[name], rng)
            elif isinstance(value, Files) and not parameters[name].takes_folder:
                settings[name] = value.draw(rng)
        return replace(self, settings=tuple(settings.items()))

    def apply(self, audio: Audio, rng: "np.random.Generator") -> Degraded:
        """Apply a step that has nothing left to draw."""
        effect = find_effect(self.effect)
        settings: dict[str, object] = {p.name: p.default for p in effect.parameters}
        takes_folder = {p.name: p.takes_folder for p in effect.parameters}
        for name, value in self.settings:
            settings[name] = value
            if isinstance(value, Files):
                settings[name] = tuple(map(Path, value.paths))
            elif isinstance(value, File):
                settings[name] = (value.path,) if takes_folder[name] else value.path
        try:
            made = effect.apply(audio, rng, **settings)
        except EarbenchError as error:
            raise type(error)(f"condition {self.text!r}: {error}") from error
        result = made if isinstance(made, Degraded) else Degraded(made)
        if not isinstance(result.audio, Audio):
            raise EarbenchError(f"the plug-in {self.effect!r} must return Audio or Degraded.")
        return replace(result, audio=_as_float32(result.audio))


def _as_float32(audio: Audio) -> Audio:
    return Audio(np.asarray(audio.samples, np.float32), audio.sample_rate)


def chain_text(steps: Iterable[Step]) -> str:
    """Write steps in the notation."""
    return "+".join(step.text for step in steps) or CLEAN


@dataclass(frozen=True)
class Condition:
    """A seeded change to audio, made by `parse_conditions`. Equal steps make equal conditions.

    In a sweep, `parameter` is the swept parameter, `strength` is its value, and `name` is the text
    without it. Otherwise the first two are None, and `name` is the whole text. `harshness` orders a
    sweep from mild to harsh. `neutral` is the strength that changes nothing, if the parameter gets
    harsher on both sides of one.
    """

    steps: tuple[Step, ...] = ()
    name: str = field(default=CLEAN, compare=False)
    parameter: str | None = field(default=None, compare=False)
    strength: float | None = field(default=None, compare=False)
    harshness: float = field(default=0.0, compare=False)
    neutral: float | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return self.text

    @property
    def text(self) -> str:
        """The condition in the notation, in its canonical spelling."""
        return chain_text(self.steps)

    @property
    def is_clean(self) -> bool:
        """Whether this is `clean`."""
        return not self.steps

    @property
    def files(self) -> tuple[Path, ...]:
        """The files that it may read."""
        paths: list[Path] = []
        for value in (value for step in self.steps for _, value in step.settings):
            if isinstance(value, File):
                paths.append(value.path)
            elif isinstance(value, Files):
                paths += map(Path, value.paths)
        return tuple(dict.fromkeys(paths))

    def apply(self, audio: Audio, *, seed: int) -> Degraded:
        """Return the changed audio, leaving `audio` as it is. One seed gives one result.

        >>> from earbench.audio import read_audio
        >>> [faster] = parse_conditions("speed:factor=2")
        >>> faster.apply(read_audio("references/220.wav"), seed=0).audio.duration
        1.5
        """
        if self.is_clean:
            return Degraded(audio)
        if not len(audio.samples):
            raise EarbenchError(f"condition {self.text!r}: the audio holds no samples.")
        result = Degraded(_as_float32(audio))
        applied: list[Step] = []
        for step in self.steps:
            # An effect's randomness stays the same whatever other effects are chained to it.
            repeats = sum(earlier.effect == step.effect for earlier in applied)
            key = [seed % 2**128, zlib.crc32(step.effect.encode()), repeats]
            for_strengths, for_sound = np.random.default_rng(key).spawn(2)
            applied.append(step.drawn(for_strengths))
            result = applied[-1].apply(result.audio, for_sound).after(result)
            if result.time_scale > _LARGEST_TIME_SCALE:
                problem = f"it makes audio over {_LARGEST_TIME_SCALE} times as long"
                raise EarbenchError(f"condition {self.text!r}: {problem}.")
        made = replace(result.audio, depth=audio.depth)
        return replace(result, audio=made, applied=chain_text(applied))
