"""The text notation: `(A) -> [B, C] -> {D, "great owl"} (E E)`."""

import re
from typing import NamedTuple

from earbench.core.events import fold
from earbench.errors import EarbenchError
from earbench.patterns.tokens import BARE_NAME, Token, chord, cluster, note, press, release

MAX_TOKENS = 1000
MAX_MEMBERS = 256

_LEXEME = re.compile(
    r"""(?P<mark>->|→|[()\[\]{},])"""
    r"""|(?P<quoted>"(?:[^"]|"")*+"|'(?:[^']|'')*+'|“[^”]*”|‘[^’]*’)"""
    rf"""|(?P<bare>{BARE_NAME.pattern})"""
)
_SPACE = re.compile(r"\s*")
_GROUPS = {"[": ("]", chord), "{": ("}", cluster)}
_SHOWN_EITHER_SIDE = 40
_NAME, _END = "name", "end"


class _Lexeme(NamedTuple):
    kind: str
    """A punctuation mark, `_NAME` or `_END`."""
    text: str
    at: int


def parse_tokens(text: str) -> tuple[Token, ...]:
    """Read a pattern's tokens, or raise `EarbenchError` with the column of the mistake."""
    return _Parser(text).tokens()


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0
        self._pressed: set[str] = set()
        self._next = self._lex()

    def tokens(self) -> tuple[Token, ...]:
        tokens: list[Token] = []
        while self._next.kind != _END:
            if tokens and self._next.kind == "->":
                self._take()
            if len(tokens) == MAX_TOKENS:
                raise self._error(self._next.at, f"a pattern has at most {MAX_TOKENS:,} tokens.")
            tokens.append(self._token())
        return tuple(tokens)

    def _token(self) -> Token:
        first = self._take()
        if first.kind in _GROUPS:
            return self._group(first)
        if first.kind == "(":
            return self._note_or_press()
        if first.kind != _NAME:
            raise self._unexpected(first, "a token such as (A), [A, B] or {A, B}")
        if self._next.kind != ")":
            raise self._error(first.at, f"a name needs brackets, as in {note(first.text)}.")
        self._take()
        return release(first.text)

    def _note_or_press(self) -> Token:
        name = self._name()
        if self._next.kind == ")":
            self._take()
            return note(name.text)
        if self._next.kind == ",":
            message = "a note has one input. Write [A, B] for together, or {A, B} for any order."
            raise self._error(self._next.at, message)
        self._pressed.add(fold(name.text))
        # `(A B)` and `(owl (frog owl)` end in a release, but `(great owl)` is a slip.
        unpressed = self._next.kind == _NAME and fold(self._next.text) not in self._pressed
        if unpressed and len(name.text + self._next.text) > 2:
            raise self._needs_quotes(name, "For a press and a release, put -> between them.")
        return press(name.text)

    def _group(self, opening: _Lexeme) -> Token:
        closing, make = _GROUPS[opening.kind]
        names = [self._name()]
        while self._next.kind == ",":
            self._take()
            names.append(self._name())
            if len(names) > MAX_MEMBERS:
                raise self._error(names[-1].at, f"a token has at most {MAX_MEMBERS} inputs.")
        if self._next.kind == _NAME:
            raise self._needs_quotes(names[-1], "Put a comma between two names.")
        if (last := self._take()).kind != closing:
            wanted = f"a comma, or the {closing} that closes column {opening.at + 1}"
            raise self._unexpected(last, wanted)
        try:
            return make(*(name.text for name in names))
        except EarbenchError as error:
            raise self._error(opening.at, str(error)) from None

    def _name(self) -> _Lexeme:
        if (name := self._take()).kind != _NAME:
            raise self._unexpected(name, "the name of an input")
        return name

    def _take(self) -> _Lexeme:
        taken, self._next = self._next, self._lex()
        return taken

    def _lex(self) -> _Lexeme:
        at = _SPACE.match(self._text, self._position).end()  # type: ignore[union-attr]
        if at == len(self._text):
            return _Lexeme(_END, "", at)
        if (found := _LEXEME.match(self._text, at)) is None:
            raise self._error(at, "this quote has no partner.")
        self._position, text = found.end(), found[0]
        if found.lastgroup == "mark":
            return _Lexeme(text.replace("→", "->"), text, at)
        if found.lastgroup == "quoted":
            text = text[1:-1].replace(text[0] * 2, text[0]).strip()
            if not text:
                raise self._error(at, "this name is empty.")
        return _Lexeme(_NAME, text, at)

    def _needs_quotes(self, name: _Lexeme, otherwise: str) -> EarbenchError:
        words = re.split(r"[()\[\]{},]|->", self._text[name.at : name.at + 80])[0].strip()
        message = f'a name with spaces needs quotes, as in "{words}". {otherwise}'
        return self._error(self._next.at, message)

    def _unexpected(self, found: _Lexeme, wanted: str) -> EarbenchError:
        what = "the end" if found.kind == _END else repr(found.text[:40])
        return self._error(found.at, f"expected {wanted}, not {what}.")

    def _error(self, at: int, message: str) -> EarbenchError:
        first = max(0, at - _SHOWN_EITHER_SIDE)
        shown = self._text[first : at + _SHOWN_EITHER_SIDE]
        shown = "".join(letter if letter.isprintable() else " " for letter in shown)
        return EarbenchError(f"column {at + 1}: {message}\n  {shown}\n  {' ' * (at - first)}^")
