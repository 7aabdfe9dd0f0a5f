"""Command lines with placeholders.

A command is cut into words before any placeholder is filled, so a value can never become more
words, or a command of its own.
"""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from earbench.errors import EarbenchError, suggest
from earbench.support.secrets.masker import KNOWN, Secret
from earbench.support.secrets.named import hide_in_text, hide_in_words, is_certain, is_secret
from earbench.support.secrets.variables import PLACEHOLDER, read_variable

BUILT_IN = ("source", "output", "TempDir", "ConfigDir")
# An identifier's commands have these too. `{sources}` becomes a word for each file.
OF_IDENTIFIERS = ("index", "sources")

# What a voice is to say.
OF_VOICES = ("text",)

# Linux takes no argument that is longer.
_MAX_CHARACTERS = 131_072
_PIECE = re.compile(r"\{\{|\}\}|\{([^{}:]*)(?::([^{}]*))?\}|[{}]")
_SHELLS = frozenset(("sh", "bash", "dash", "zsh", "ksh", "ash"))
_SCRIPT_OPTION = re.compile(r"-[a-z]*c[a-z]*")
# What opens or closes a part of a script, or else hides quotes: an escape, a comment, a document.
_IN_CODE = re.compile(
    r"""\\.|'[^']*'|(?<![^\s;])#[^\n]*|<<-?\s*(\w+)[^\n]*\n.*?(?:^\t*\1$|\Z)|['"`()]""",
    re.DOTALL | re.MULTILINE,
)
_IN_DOUBLE_QUOTES = re.compile(r'\\.|\$\(|["`]', re.DOTALL)
_CLOSERS = {'"': '"', "`": "`", "(": ")", "$(": ")"}


class _Slot(NamedTuple):
    """A built-in placeholder, which is filled anew for each case."""

    key: str


class _Hidden(NamedTuple):
    """The value of an `{env:NAME}`, or of a placeholder whose name says that it is secret."""

    secret: Secret
    # A variable's value is data. What the suite itself spells out may be part of a script.
    is_variable: bool


_Piece = str | _Slot | _Hidden
_Word = tuple[_Piece, ...]
_MANY = _Slot("sources")


@dataclass(frozen=True)
class Command:
    """A program and its arguments, with only the built-in placeholders left open."""

    words: tuple[_Word, ...]
    # Every secret in the words, however it got there.
    secrets: tuple[Secret, ...] = ()

    @classmethod
    def parse(
        cls,
        executable: str | None,
        arguments: str | Sequence[str],
        extra: Mapping[str, str],
        built_in: Sequence[str] = BUILT_IN,
    ) -> Self:
        """Read a command, filling in the `extra` placeholders. Names ignore case.

        Without an `executable`, the first argument is the program.
        """
        values = {_key(name): value for name, value in extra.items()}
        secret_names = {_key(x): x for x, value in extra.items() if is_secret(x, value)}
        texts = [arguments] if isinstance(arguments, str) else arguments
        _check_text([executable or "", *texts], values)
        written = _split(arguments) if isinstance(arguments, str) else [*arguments]
        written = written if executable is None else [executable, *written]
        words = tuple(
            word for text in written for word in _parse_word(text, values, built_in, secret_names)
        )
        if not words:
            raise EarbenchError("this is empty.")
        if any(_MANY in word and len(word) > 1 for word in words):
            raise EarbenchError(
                '{sources} must be a word of its own. Give it to a script as arguments: "$@".'
            )
        found = [piece.secret for word in words for piece in word if isinstance(piece, _Hidden)]
        hide_in_words([_as_written(word) for word in words], found)
        KNOWN.add(found)
        return cls(words, tuple(found))

    def uses(self, placeholder: str) -> bool:
        """Whether a built-in placeholder occurs in the command."""
        return any(_Slot(_key(placeholder)) in word for word in self.words)

    def fill(
        self,
        *,
        source: str,
        folder: str,
        config_dir: str,
        index: str = "",
        sources: Sequence[str] = (),
        text: str = "",
    ) -> list[str]:
        """Return the words to run."""
        values = {"source": source, "output": folder, "tempdir": folder, "configdir": config_dir}
        # A program would take a text that starts with a hyphen for an option.
        values |= {"index": index, "text": f" {text}" if text.startswith("-") else text}
        filled: list[str] = []
        in_shell = script_follows = False
        for word in self.words:
            if word == (_MANY,):
                filled += sources
                continue
            text = "".join(_value_of(piece, values) for piece in word)
            if script_follows and not text.startswith("-"):
                text, in_shell, script_follows = _fill_script(word, values), False, False
            elif in_shell and _SCRIPT_OPTION.fullmatch(text):
                script_follows = True
            elif text.rpartition("/")[2] in _SHELLS:
                in_shell = True
            filled.append(text)
        return filled

    def without_secrets(self) -> Self:
        """Return the command with a stand-in for each placeholder that holds a secret."""
        return type(self)(
            tuple(
                tuple(x.secret.stand_in if isinstance(x, _Hidden) else x for x in word)
                for word in self.words
            )
        )

    def template(self) -> list[str]:
        """Return the words with their placeholders as written, and without secrets."""
        return hide_in_words([_as_written(word) for word in self.words], [])


def _value_of(piece: _Piece, values: Mapping[str, str]) -> str:
    if isinstance(piece, _Hidden):
        return piece.secret.value
    return values[piece.key] if isinstance(piece, _Slot) else piece


def _as_written(word: _Word) -> str:
    parts = []
    for piece in word:
        if isinstance(piece, _Hidden):
            parts.append(piece.secret.stand_in)
        else:
            parts.append(f"{{{piece.key}}}" if isinstance(piece, _Slot) else _escaped(piece))
    return "".join(parts)


def _check_text(texts: Sequence[str], values: Mapping[str, str]) -> None:
    size = sum(map(len, texts))
    if size <= _MAX_CHARACTERS:
        names = (piece[1] for text in texts for piece in _PIECE.finditer(text) if piece[1])
        size += sum(len(values.get(_key(name), "")) for name in names)
    if size > _MAX_CHARACTERS:
        raise EarbenchError(
            f"with its placeholders filled, a command may have {_MAX_CHARACTERS:,} characters. "
            "Put the rest in a script or a file."
        )
    if any("\0" in text for text in (*texts, *values.values())):
        raise EarbenchError("a command cannot hold a NUL character.")


def _split(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        shown = hide_in_text(text, [])
        raise EarbenchError(f"cannot cut {shown!r} into words: {str(error).lower()}.") from error


def _key(name: str) -> str:
    return name.strip().casefold().replace("_", "")


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _parse_word(
    text: str, values: Mapping[str, str], built_in: Sequence[str], secret_names: Mapping[str, str]
) -> list[_Word]:
    """Read one word, which `{name:unquoted}` may turn into several, or none."""
    slots = frozenset(map(_key, built_in))
    words: list[list[_Piece]] = [[]]
    done = 0
    for piece in _PIECE.finditer(text):
        words[-1].append(text[done : piece.start()])
        done = piece.end()
        name, form = piece.groups()
        if piece[0] in ("{{", "}}"):
            words[-1].append(piece[0][0])
        elif name is None:
            shown = hide_in_text(text, [])
            raise EarbenchError(f"{shown!r} has a lone {piece[0]}. For a brace, write two.")
        elif form != "unquoted" and (variable := PLACEHOLDER.fullmatch(piece[0])):
            words[-1].append(_Hidden(read_variable(variable[1]), is_variable=True))
        elif _key(name) not in slots and _key(name) not in values:
            raise EarbenchError(
                f"unknown placeholder {piece[0]}. {suggest(name, [*built_in, *values])} Define "
                f"your own under `tool_configs`; for literal braces write {{{piece[0]}}}."
            )
        elif form not in (None, "unquoted"):
            raise EarbenchError(f"{piece[0]} has an unknown format. {suggest(form, ['unquoted'])}")
        elif _key(name) in slots:
            words[-1].append(_Slot(_key(name)))
        else:
            parts = _split(values[_key(name)]) if form else [values[_key(name)]]
            if not parts and piece[0] == text:
                return []
            for number, part in enumerate(parts):
                words += [[]] if number else []
                words[-1] += _with_built_ins(part, slots, secret_names.get(_key(name)))
    words[-1].append(text[done:])
    return [tuple(piece for piece in word if piece != "") for word in words]


def _with_built_ins(value: str, slots: frozenset[str], secret_name: str | None) -> list[_Piece]:
    """A user's value may use built-in placeholders and variables; other braces are just text."""
    pieces: list[_Piece] = []
    for number, part in enumerate(re.split(r"(\{(?:[eE][nN][vV]: ?)?\w+\})", value)):
        if variable := PLACEHOLDER.fullmatch(part):
            pieces.append(_Hidden(read_variable(variable[1]), is_variable=True))
        elif number % 2 and _key(part[1:-1]) in slots:
            pieces.append(_Slot(_key(part[1:-1])))
        elif part and secret_name:
            secret = Secret(part, is_certain=is_certain(secret_name))
            pieces.append(_Hidden(secret, is_variable=False))
        else:
            pieces.append(part)
    return pieces


def _fill_script(word: _Word, values: Mapping[str, str]) -> str:
    """Fill the script of `sh -c`. An odd path goes in a variable, which is never read as code."""
    script, written = "", ""
    variables = {}
    for number, piece in enumerate(word):
        value = _value_of(piece, values)
        is_code = isinstance(piece, str) or (isinstance(piece, _Hidden) and not piece.is_variable)
        written += value if is_code else "x"
        if is_code or shlex.quote(value) == value:
            script += value
        else:
            name = f"earbench_{piece.key if isinstance(piece, _Slot) else number}"
            variables[name] = value
            quote = "'" * _ends_in_single_quotes(written)
            # This form is one word whether or not double quotes are open.
            script += f'{quote}${{{name}+"${name}"}}{quote}'
    return "".join(f"{name}={shlex.quote(value)}; " for name, value in variables.items()) + script


def _ends_in_single_quotes(script: str) -> bool:
    closers, at = [""], 0
    while found := (_IN_DOUBLE_QUOTES if closers[-1] == '"' else _IN_CODE).search(script, at):
        mark, at = found[0], found.end()
        if mark == "'":
            return True
        if mark == closers[-1]:
            closers.pop()
        elif mark in _CLOSERS:
            closers.append(_CLOSERS[mark])
    return False
