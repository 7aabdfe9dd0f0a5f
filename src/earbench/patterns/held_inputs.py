"""Inputs that are still down after their match has been decided.

Their releases belong to the match, so they are swallowed instead of passed through, and the last
one turns the token's action off. A held chord or cluster swallows its members' presses too.
"""

from dataclasses import dataclass, field

from earbench.patterns.outputs import Edge, InputEvent, Match, Output, Swallowed
from earbench.patterns.search.rules import Rule


@dataclass(slots=True, eq=False)
class HeldToken:
    """One token of a match, and those of its inputs that are still down."""

    rule: Rule
    match: Match
    down: set[int] = field(default_factory=set)
    action: str | None = None
    """The action that it has turned on."""


class HeldInputs:
    """The held tokens of one stream. Inputs are numbers, and events are symbols: see `rules`."""

    def __init__(self) -> None:
        self.owners: dict[int, HeldToken] = {}
        """The token that consumed the press of each input that is still down."""
        self.groups: list[HeldToken] = []
        """Completed chords and clusters, oldest first, which also swallow presses."""

    def press(self, number: int, token: HeldToken) -> None:
        """Record that an input is down, and belongs to a token."""
        token.down.add(number)
        self.owners[number] = token

    def release(self, number: int, event: InputEvent, outputs: list[Output]) -> None:
        """Release a held input, turning its token's action off if it was the last."""
        token = self.owners.pop(number)
        token.down.remove(number)
        if not token.down:
            if token in self.groups:
                self.groups.remove(token)
            if token.action is not None:
                outputs.append(Edge(token.action, False, event))

    def owner_of(self, symbol: int) -> HeldToken | None:
        """Return the token that an event belongs to, if any."""
        if symbol & 1:
            return self.owners.get(symbol >> 1)
        for token in reversed(self.groups):
            if symbol >> 1 in token.rule.bits:
                return token
        return None

    def swallow(
        self, token: HeldToken, event: InputEvent, symbol: int, outputs: list[Output]
    ) -> None:
        """Give an event to the token that it belongs to."""
        outputs.append(Swallowed(event, token.match))
        if symbol & 1:
            self.release(symbol >> 1, event, outputs)
        else:
            self.press(symbol >> 1, token)
