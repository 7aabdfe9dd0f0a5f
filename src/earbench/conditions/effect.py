"""An effect: one kind of change to audio, with its parameters."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from earbench.audio import Audio
from earbench.conditions.degraded import Degraded

Apply = Callable[..., Audio | Degraded]


@dataclass(frozen=True)
class Parameter:
    """A setting of an effect: a number from `low` to `high`, one of `choices`, or a file.

    `harsher` tells in which direction a sweep gets worse. With "away", it gets worse on both sides
    of `neutral`. `is_whole` allows only whole numbers, and `aliases` are other names that users may
    write. A parameter cannot be given together with those that it `replaces`.

    With `is_file`, the effect gets a path. If the user names a folder or a glob, one recording is
    drawn from it, unless `takes_folder` asks for a tuple of them all.
    """

    name: str
    default: float | str | None = None
    low: float = -math.inf
    high: float = math.inf
    _: KW_ONLY
    harsher: Literal["higher", "lower", "away"] = "higher"
    neutral: float = 0.0
    choices: tuple[float, ...] | tuple[str, ...] = ()
    is_whole: bool = False
    is_file: bool = False
    takes_folder: bool = False
    is_required: bool = False
    aliases: tuple[str, ...] = ()
    replaces: tuple[str, ...] = ()
    description: str = ""

    def harshness(self, value: float) -> float:
        """Return a number that grows from mild to harsh."""
        if self.harsher == "away":
            # Rounded, so that 0.9 and 1.1 are equally far from 1.
            return round(abs(value - self.neutral), 12)
        return value if self.harsher == "higher" else -value


@dataclass(frozen=True)
class Effect:
    """A repeatable change to audio. A plug-in is any module or object with these two attributes.

    A value that is given without a name is for the first of the `parameters`.
    `apply(audio, rng, **settings)` leaves `audio` as it is, and draws randomness only from `rng`.
    It returns new `Audio`, or `Degraded` if it moved times or frequencies or has something to note.
    """

    parameters: Sequence[Parameter]
    apply: Apply


def effect(*parameters: Parameter) -> Callable[[Apply], Effect]:
    """Make an effect of a function."""
    return lambda apply: Effect(parameters, apply)
