"""A pattern is a sequence of tokens, with the actions that fire when it matches."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile

from earbench.core.events import fold
from earbench.errors import EarbenchError
from earbench.patterns.notation import MAX_TOKENS, parse_tokens
from earbench.patterns.tokens import Kind, Token, note

Tokens = str | Iterable[Token]
"""The text notation, or tokens made in Python."""


@dataclass(frozen=True, slots=True)
class Pattern:
    """One pattern. Make it with `pattern`, `tap_dance` or `leader_words`."""

    tokens: tuple[Token, ...]
    action: str | None = None
    """The action of the last token."""
    layer: int = 0
    token_actions: tuple[tuple[int, str], ...] = ()
    """The actions of earlier tokens, by position from 1."""
    fallback: frozenset[int] = frozenset()
    """The positions at which a match also fires the action of the token before."""
    interruptible: bool = False
    """Whether an interruption, like a time-out, fires the action that has been reached."""

    def applies_on(self, layer: int) -> bool:
        """Layer k applies from k upwards, and layer -k up to k - 1."""
        return self.layer <= layer if self.layer >= 0 else layer < -self.layer

    def fired(self, length: int) -> dict[int, str]:
        """Return the actions, by position, that a match of the first `length` tokens fires."""
        first = length
        while first in self.fallback:
            first -= 1
        actions = {at: name for at, name in self.token_actions if first <= at <= length}
        if length == len(self.tokens) and self.action is not None:
            actions[length] = self.action
        return actions

    def __str__(self) -> str:
        return " -> ".join(map(str, self.tokens))


def pattern(
    tokens: Tokens,
    action: str | None = None,
    *,
    layer: int = 0,
    pedantic: Collection[int] = (),
    no_release: Collection[int] = (),
    fallback: Collection[int] = (),
    token_actions: Mapping[int, str] | None = None,
) -> Pattern:
    """Define a pattern, from the text notation or from tokens, with the action that it fires.

    The options are the keys of an entry in a pattern file. They name tokens by their positions,
    counted from 1.

    >>> print(pattern([note("shift"), chord("j", "k")], "escape"))
    (shift) -> [j, k]
    """
    parsed = flag_tokens(tokens, pedantic=pedantic, no_release=no_release)
    if not parsed:
        raise EarbenchError("the pattern is empty. Write one such as (A) -> (B).")
    if len(parsed) > MAX_TOKENS:
        raise EarbenchError(f"a pattern has at most {MAX_TOKENS:,} tokens.")
    if not fallback and not token_actions:
        return Pattern(parsed, action, layer)
    actions = dict(token_actions or {})
    _check_positions("fallback", fallback, parsed)
    _check_positions("token_actions", actions, parsed)
    last = actions.pop(len(parsed), action)
    if action not in (None, last):
        raise EarbenchError(f"the last token has two actions, {action!r} and {last!r}; keep one.")
    return Pattern(parsed, last, layer, tuple(sorted(actions.items())), frozenset(fallback))


def tap_dance(tap: Tokens, taps: Mapping[int, str], *, layer: int = 0) -> Pattern:
    """Define a pattern that repeats one token, and whose action depends on the number of taps.

    A count that has no action fires that of the next lower count. The highest count fires at once.

    >>> print(tap_dance("(space)", {1: "play", 2: "stop"}))
    (space) -> (space)
    """
    parsed = flag_tokens(tap)
    if len(parsed) != 1 or parsed[0].is_explicit:
        raise EarbenchError("a tap dance repeats one token, such as (A).")
    if not taps or min(taps) < 1 or max(taps) > MAX_TOKENS:
        raise EarbenchError(f"a tap dance needs counts from 1 to {MAX_TOKENS:,}.")
    gaps = set(range(1, max(taps))) - taps.keys()
    dance = pattern(parsed * max(taps), layer=layer, fallback=gaps, token_actions=taps)
    return replace(dance, interruptible=True)


def leader_words(
    leader: Tokens, words: Mapping[str, str], *, abbreviate: bool = False, layer: int = 0
) -> list[Pattern]:
    """Define a pattern per word: the leader, which may be empty, and then a note per letter.

    A word with spaces spells whole names, as in `do re mi`. With `abbreviate`, a beginning that
    no other word has fires the word at a time-out or an interruption.

    >>> [str(each) for each in leader_words("(ctrl)", {"op": "open", "q": "quit"})]
    ['(ctrl) -> (o) -> (p)', '(ctrl) -> (q)']
    """
    lead = flag_tokens(leader)
    spelled = {word: word.split() if " " in word.strip() else list(word.strip()) for word in words}
    if not spelled or not all(spelled.values()):
        raise EarbenchError("a leader sequence needs words, each of at least one letter.")
    shared = _shared_prefix_lengths(spelled)
    patterns = []
    for word, names in spelled.items():
        whole = pattern((*lead, *map(note, names)), words[word], layer=layer)
        if abbreviate:
            early = range(len(lead) + shared[word] + 1, len(whole.tokens))
            actions = tuple((at, words[word]) for at in early)
            whole = replace(whole, token_actions=actions, interruptible=True)
        patterns.append(whole)
    return patterns


def flag_tokens(
    tokens: Tokens, *, pedantic: Collection[int] = (), no_release: Collection[int] = ()
) -> tuple[Token, ...]:
    """Return the tokens with flags set at some positions, where their kind has the flag."""
    parsed = parse_tokens(tokens) if isinstance(tokens, str) else tuple(tokens)
    if not pedantic and not no_release:
        return parsed
    _check_positions("pedantic", pedantic, parsed)
    _check_positions("no_release", no_release, parsed)
    return tuple(
        token._replace(
            pedantic=token.pedantic or (at in pedantic and not token.is_explicit),
            no_release=token.no_release or (at in no_release and token.is_group),
        )
        for at, token in enumerate(parsed, 1)
    )


def can_match(candidate: Pattern) -> bool:
    """A search starts at a press, so a pattern that starts with a release never matches."""
    return candidate.tokens[0].kind is not Kind.RELEASE


def _shared_prefix_lengths(spelled: Mapping[str, list[str]]) -> dict[str, int]:
    """Return how many of each word's first notes some other word has too."""
    folded = sorted((list(map(fold, names)), word) for word, names in spelled.items())
    shared = dict.fromkeys(spelled, 0)
    for (names, word), (next_names, next_word) in pairwise(folded):
        same = (ours == theirs for ours, theirs in zip(names, next_names, strict=False))
        shared[next_word] = sum(takewhile(bool, same))
        shared[word] = max(shared[word], shared[next_word])
    return shared


def _check_positions(option: str, positions: Iterable[int], parsed: tuple[Token, ...]) -> None:
    for at in positions:
        if not 1 <= at <= len(parsed):
            raise EarbenchError(
                f"{option} names token {at}, and the pattern has {len(parsed)}, counted from 1."
            )
