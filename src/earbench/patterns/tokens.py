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
    """`(A)`: completes on the press or, if pedantic, on its release."""
    return Token(Kind.NOTE, _checked((name,)), pedantic)


def press(name: str) -> Token:
    """`(A`: the very next event must be this press."""
    return Token(Kind.PRESS, _checked((name,)))


def release(name: str) -> Token:
    """`A)`: the very next event must be this release."""
    return Token(Kind.RELEASE, _checked((name,)))


def chord(*names: str, pedantic: bool = False, no_release: bool = False) -> Token:
    """`[A, B]`: completes when all are down together."""
    return Token(Kind.CHORD, _checked(names), pedantic, no_release)


def cluster(*names: str, pedantic: bool = False, no_release: bool = False) -> Token:
    """`{A, B}`: completes when each has been pressed, in any order."""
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
