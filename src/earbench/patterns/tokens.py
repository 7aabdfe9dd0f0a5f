"""Tokens, the steps of a pattern."""

import re
from enum import IntEnum
from typing import NamedTuple

from earbench.core.events import fold
from earbench.errors import EarbenchError

BARE_NAME = re.compile(r"""(?!['‘])(?:(?!->)[^\s()\[\]{},"“”→])+""")


class Kind(IntEnum):
    """What a token waits for."""

    CHORD = 0
    PRESS = 1
    RELEASE = 2
    NOTE = 3
    CLUSTER = 4


_BRACKETS = {
    Kind.CHORD: ("[", "]"),
    Kind.PRESS: ("(", ""),
    Kind.RELEASE: ("", ")"),
    Kind.NOTE: ("(", ")"),
    Kind.CLUSTER: ("{", "}"),
}


class Token(NamedTuple):
    """One step of a pattern. Make one with `note`, `press`, `release`, `chord` or `cluster`."""

    kind: Kind
    inputs: tuple[str, ...]
    pedantic: bool = False
    no_release: bool = False

    @property
    def is_explicit(self) -> bool:
        """Whether it is a bare press or release."""
        return self.kind in (Kind.PRESS, Kind.RELEASE)

    @property
    def is_group(self) -> bool:
        """Whether it is a chord or a cluster."""
        return self.kind in (Kind.CHORD, Kind.CLUSTER)

    def __str__(self) -> str:
        opening, closing = _BRACKETS[self.kind]
        return opening + ", ".join(map(_spell, self.inputs)) + closing


def note(name: str, *, pedantic: bool = False) -> Token:
    """Make the token `(A)`, which completes when A is pressed.

    A `pedantic` note completes on the release instead, and fails on any event of another input.

    >>> print(note("great owl"))
    ("great owl")
    """
    return Token(Kind.NOTE, _checked((name,)), pedantic)


def press(name: str) -> Token:
    """Make the token `(A`, for which the very next event must be a press of A.

    >>> print(press("A"))
    (A
    """
    return Token(Kind.PRESS, _checked((name,)))


def release(name: str) -> Token:
    """Make the token `A)`, for which the very next event must be a release of A.

    >>> print(release("A"))
    A)
    """
    return Token(Kind.RELEASE, _checked((name,)))


def chord(*names: str, pedantic: bool = False, no_release: bool = False) -> Token:
    """Make the token `[A, B]`, which completes when all its members are on together.

    If it is `pedantic`, it completes on the last release instead. With `no_release`, it fails if a
    member is released before it completes.

    >>> print(chord("C", "E", "G"))
    [C, E, G]
    """
    return Token(Kind.CHORD, _checked(names), pedantic, no_release)


def cluster(*names: str, pedantic: bool = False, no_release: bool = False) -> Token:
    """Make the token `{A, B}`, which completes when each member has been pressed, in any order.

    The options are those of `chord`.

    >>> print(cluster("frog", "cricket"))
    {frog, cricket}
    """
    return Token(Kind.CLUSTER, _checked(names), pedantic, no_release)


def _checked(names: tuple[str, ...]) -> tuple[str, ...]:
    if not names or not all(isinstance(name, str) and name.strip() for name in names):
        raise EarbenchError("a token needs the name of an input, as text.")
    seen = set()
    for name in names:
        if fold(name) in seen:
            raise EarbenchError(f"{name!r} is in this token twice; keep one.")
        seen.add(fold(name))
    return names


def _spell(name: str) -> str:
    return name if BARE_NAME.fullmatch(name) else '"' + name.replace('"', '""') + '"'
