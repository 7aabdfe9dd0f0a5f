"""How one track lies on another, in time and in pitch."""

from dataclasses import dataclass
from typing import Self

from earbench.fingerprint.search.occurrences import Match


@dataclass(frozen=True)
class Alignment:
    """Second `t` of a track is `offset_s + speed * t` of a reference, and sounds higher."""

    offset_s: float = 0.0
    speed: float = 1.0
    pitch_cents: float = 0.0

    @classmethod
    def of(cls, match: Match) -> Self:
        """Return the line through both ends of a match."""
        speed = 1.0
        if match.end > match.start:
            speed = (match.reference_end - match.reference_start) / (match.end - match.start)
        speed = max(speed, 1e-3)
        return cls(match.reference_start - speed * match.start, speed, match.pitch_cents)

    def reversed(self) -> Self:
        """Return how the reference lies on the track."""
        return type(self)(-self.offset_s / self.speed, 1 / self.speed, -self.pitch_cents)

    def then(self, onward: Self) -> Self:
        """Return how the track lies on a third, given how the reference does."""
        return type(self)(
            onward.offset_s + onward.speed * self.offset_s,
            onward.speed * self.speed,
            onward.pitch_cents + self.pitch_cents,
        )
