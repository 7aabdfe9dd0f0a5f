"""How one event advances or breaks one token.

For speed, an input is a number, and an event is a symbol: twice its input, plus one for a release.
So `symbol >> 1` is the input, and `symbol & 1` tells a release from a press.
"""

from collections.abc import Sequence

from earbench.patterns.outputs import InputEvent
from earbench.patterns.tokens import Kind, Token

# A buffered event, with its symbol and its serial number.
Entry = tuple[InputEvent, int, int]

# The input that stands for every name which no pattern uses.
OTHER = 0

# A token's progress is 0 at first, then the masks of its members down and seen, then one of these.
DONE = -1
BROKEN = -2

_RANKS = {Kind.CHORD: 0, Kind.PRESS: 1, Kind.RELEASE: 1, Kind.NOTE: 2, Kind.CLUSTER: 3}


class Rule:
    """A token over numbered inputs. Equal tokens have the same rule."""

    __slots__ = ("_all", "_width", "bits", "kind", "rank", "sees_stray_releases", "symbol", "token")

    def __init__(self, token: Token, inputs: Sequence[int]) -> None:
        self.token = token
        self.kind = token.kind
        self.rank = _RANKS[token.kind]
        self.bits = {number: 1 << at for at, number in enumerate(inputs)}
        self.symbol = 2 * inputs[0] + (token.kind is Kind.RELEASE)
        """The symbol that completes a plain note or an explicit token."""
        self.sees_stray_releases = (
            token.is_explicit or token.no_release or (token.pedantic and not token.is_group)
        )
        """Whether the release of a press that it did not see can matter to it."""
        self._width = len(inputs)
        self._all = (1 << len(inputs)) - 1

    def advance(self, progress: int, symbol: int) -> int:
        """Return the progress after one more event."""
        kind, token = self.kind, self.token
        if kind is Kind.PRESS or kind is Kind.RELEASE:
            return DONE if symbol == self.symbol else BROKEN
        bit = self.bits.get(symbol >> 1)
        if bit is None:
            skipped = symbol & 1 and not (token.pedantic and kind is Kind.NOTE)
            return progress if skipped else BROKEN
        down, seen = progress & self._all, progress >> self._width
        if symbol & 1:
            if token.no_release and seen != self._all:
                return BROKEN
            down &= ~bit
        elif kind is Kind.CHORD:
            down |= bit
            seen = self._all if down == self._all else seen
        else:
            seen |= bit
            # Only a pedantic token waits for releases; forgetting them spares the automaton states.
            down |= bit * token.pedantic
        if seen == self._all and not (token.pedantic and down):
            return DONE
        return seen << self._width | down
