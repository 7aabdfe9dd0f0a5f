"""Degraded audio, and the mapping between its times and frequencies and those of the original."""

from dataclasses import dataclass, replace
from typing import Self

from earbench.audio import Audio
from earbench.core.events import Events


@dataclass(frozen=True, eq=False)
class Degraded:
    """The result of a condition.

    A sound at `t` seconds and `f` hertz in the original is at `t * time_scale + delay` and `f *
    frequency_scale` in `audio`. `notes` are warnings that the condition could not do just what its
    name promises. `applied` is its text with every random strength filled in.

    >>> from earbench.audio import read_audio
    >>> [faster] = parse_conditions("speed:factor=2")
    >>> degraded = faster.apply(read_audio("references/220.wav"), seed=0)
    >>> heard = degraded.from_source(read_annotations("truth.txt").events)
    >>> heard.start.tolist(), degraded.to_source(heard).start.tolist()
    ([0.5, 1.5], [1.0, 3.0])
    """

    audio: Audio
    time_scale: float = 1.0
    frequency_scale: float = 1.0
    delay: float = 0.0
    notes: tuple[str, ...] = ()
    applied: str = "clean"

    def from_source(self, events: Events) -> Events:
        """Move events of the original to where they are heard in the degraded audio."""
        return replace(
            events,
            start=events.start * self.time_scale + self.delay,
            end=events.end * self.time_scale + self.delay,
            low=events.low * self.frequency_scale,
            high=events.high * self.frequency_scale,
        )

    def to_source(self, events: Events) -> Events:
        """Move events heard in the degraded audio to where they are in the original."""
        return replace(
            events,
            start=(events.start - self.delay) / self.time_scale,
            end=(events.end - self.delay) / self.time_scale,
            low=events.low / self.frequency_scale,
            high=events.high / self.frequency_scale,
        )

    def after(self, earlier: "Degraded") -> Self:
        """Compose with the step before, so that the mapping starts from that step's original."""
        return replace(
            self,
            time_scale=earlier.time_scale * self.time_scale,
            frequency_scale=earlier.frequency_scale * self.frequency_scale,
            delay=earlier.delay * self.time_scale + self.delay,
            notes=earlier.notes + self.notes,
        )
