"""Matched tokens whose inputs are still down: they swallow events, and turn actions off."""

from dataclasses import dataclass, field

from earbench.patterns.outputs import Edge, InputEvent, Match, Output, Swallowed
from earbench.patterns.search.rules import Rule


@dataclass(slots=True, eq=False)
class Hold:
    """One token of a match."""

    rule: Rule
    match: Match
    down: set[int] = field(default_factory=set)
    action: str | None = None
    """The action that it has turned on."""


class Holds:
    """The holds of one stream."""

    def __init__(self) -> None:
        self.owners: dict[int, Hold] = {}
        """The hold that consumed the press of each input that is still down."""
        self.groups: list[Hold] = []
        """Completed chords and clusters, oldest first, which also swallow presses."""

    def press(self, number: int, hold: Hold) -> None:
        """Put an input down in a hold."""
        hold.down.add(number)
        self.owners[number] = hold

    def release(self, number: int, event: InputEvent, outputs: list[Output]) -> None:
        """Lift an owned input, turning its token's action off if it was the last."""
        hold = self.owners.pop(number)
        hold.down.remove(number)
        if not hold.down:
            if hold in self.groups:
                self.groups.remove(hold)
            if hold.action is not None:
                outputs.append(Edge(hold.action, False, event))

    def claimant(self, symbol: int) -> Hold | None:
        """Return the hold that an event belongs to, if any."""
        if symbol & 1:
            return self.owners.get(symbol >> 1)
        for hold in reversed(self.groups):
            if symbol >> 1 in hold.rule.bits:
                return hold
        return None

    def swallow(self, hold: Hold, event: InputEvent, symbol: int, outputs: list[Output]) -> None:
        """Give an event to its claimant."""
        outputs.append(Swallowed(event, hold.match))
        if symbol & 1:
            self.release(symbol >> 1, event, outputs)
        else:
            self.press(symbol >> 1, hold)
