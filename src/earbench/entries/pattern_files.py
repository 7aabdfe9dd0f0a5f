"""Reading a file of patterns."""

import os
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from earbench.entries.section import Section, key, mistake, placed, validate
from earbench.errors import EarbenchError
from earbench.formats.yaml_files import Items, Map, Place, read_document, shown_path, typed
from earbench.patterns import Pattern, PatternSet, Token, leader_words, pattern, tap_dance
from earbench.patterns.definitions import can_match, flag_tokens
from earbench.patterns.detections.pattern_file import PatternFile
from earbench.patterns.notation import MAX_TOKENS, parse_tokens

_FORMAT_VERSION = 1
# Counted with taps and words written out.
_MAX_TOKENS_IN_ALL = 1_000_000


def _positions(written: Any) -> Any:
    """`true` stands for every token, and is held as None."""
    if isinstance(flag := typed(written), bool):
        return None if flag else []
    return written if isinstance(written, list) else [written]


def _numbered(written: Any) -> Any:
    if isinstance(written, dict):
        for name in written:
            if not (name.isascii() and name.isdigit()) or name != (name.lstrip("0")[:9] or "0"):
                raise mistake("expected a whole number as the key, as in {2: double}.", key=name)
    return written


_Positions = Annotated[list[int] | None, BeforeValidator(_positions)]
_NumberedActions = Annotated[dict[int, str], BeforeValidator(_numbered)]


class _Entry(Section):
    """One pattern of a pattern file.

    A position counts the tokens of `pattern` from 1. In place of a list of positions, `true` means
    every token.
    """

    pattern: str = key("The tokens, such as `(A) -> [B, C]`.", "")
    action: str | None = key(
        "What the last token fires. Without an action, a match consumes its events silently."
    )
    layer: int = key("Layer k applies from layer k upwards, and layer -k up to layer k - 1.", 0)
    pedantic: _Positions = key(
        "The positions of tokens that complete on their last release, and not on a press. A "
        "pedantic note fails on any event of another input.",
        [],
    )
    no_release: _Positions = key(
        "The positions of chords and clusters that fail if a member is released early.", []
    )
    fallback: _Positions = key(
        "The positions of tokens that also fire the action of the token before them. That goes on "
        "backwards for as long as the tokens are in this list.",
        [],
    )
    token_actions: _NumberedActions = key(
        "The actions of earlier tokens by position, as in `{2: middle}`. One fires if time runs "
        "out after its token.",
        {},
    )
    taps: _NumberedActions = key(
        "Makes a tap dance: the one token of `pattern` is repeated, and the number of taps chooses "
        "the action, as in `{1: one, 3: three}`. Any other count fires the action of the next "
        "lower one. The highest count fires at once.",
        {},
    )
    words: dict[str, str] = key(
        "Makes a leader sequence for each word, as in `{foo: open}`: `pattern`, which may be "
        "empty, and then a note for each letter. A word with spaces, such as `do re mi`, spells "
        "whole names.",
        {},
    )
    abbreviate: bool = key(
        "With `words`, a beginning that only one word has fires that word, at a time-out or an "
        "interruption.",
        False,
    )

    @cached_property
    def tokens(self) -> tuple[Token, ...]:
        with self.place.blaming("pattern"):
            return parse_tokens(self.pattern)

    def size(self) -> int:
        """Count the tokens of its patterns at most, without making them."""
        repeats = len(self.words) or min(max(self.taps, default=1), MAX_TOKENS)
        return len(self.tokens) * repeats + sum(map(len, self.words))

    def patterns(self) -> list[Pattern]:
        self._check_combination()
        tokens = self.tokens
        pedantic, no_release, fallback = (
            range(1, len(tokens) + 1) if given is None else given
            for given in (self.pedantic, self.no_release, self.fallback)
        )
        with self.place.blaming("taps" if self.taps else "words" if self.words else "pattern"):
            tokens = flag_tokens(tokens, pedantic=pedantic, no_release=no_release)
            if self.taps:
                return [tap_dance(tokens, self.taps, layer=self.layer)]
            if self.words:
                return leader_words(
                    tokens, self.words, abbreviate=self.abbreviate, layer=self.layer
                )
            options: dict[str, Any] = {"fallback": fallback, "token_actions": self.token_actions}
            return [pattern(tokens, self.action, layer=self.layer, **options)]

    def _check_combination(self) -> None:
        if self.abbreviate and not self.words:
            raise self.place.error("abbreviate", "this needs `words`.")
        if self.taps or self.words:
            form = "taps" if self.taps else "words"
            for name in self.given("action", "token_actions", "fallback", "words"):
                if name != form and getattr(self, name) not in ([], {}):
                    raise self.place.error(name, f"`{form}` gives the actions here; remove this.")


class _File(Section):
    """A YAML or JSON file of patterns, for `earbench match` or for a tool's `patterns`."""

    format_version: int = key("The version of this file's format.", _FORMAT_VERSION)
    timeout_ms: Annotated[float, Field(ge=0)] | None = key(
        "An attempt times out after longer than this without a press or a release. A long call "
        "counts as such a pause, whereas a suite's `max_gap` counts only silence. Without this "
        "key, there is no limit."
    )
    layer: int = key("The layer to start on. A layer chooses which patterns apply.", 0)
    abort_input: str | None = key("An input whose press aborts every attempt.")
    ignore_unnamed: bool = key(
        "Leave out the labels that no pattern names, so that they do not interrupt a match.", False
    )
    patterns: list[_Entry] = key("The patterns, in order of definition.", ...)


def read_patterns(path: str | os.PathLike[str]) -> PatternFile:
    """Read YAML or JSON, or raise `EarbenchError` with the line of the mistake.

    >>> read_patterns("duet.yml").names()
    ['owl']
    """
    path = Path(path)
    if not os.path.lexists(path):
        raise EarbenchError(f"{shown_path(path)}: no such file. Give a file of patterns first.")
    document = read_document(path)
    if isinstance(document, Items):
        document = placed({"patterns": document}, Place(path, shown_path(path), 1, {}))
    if not isinstance(document, Map):
        raise EarbenchError(
            f"{shown_path(path)}: expected `patterns:` and a list such as "
            "[{pattern: (A) -> (B), action: duet}]. The patterns come first, then the events."
        )
    written = validate(_File, document)
    if written.format_version != _FORMAT_VERSION:
        message = f"this earbench reads version {_FORMAT_VERSION}. Upgrade it."
        raise written.place.error("format_version", message)
    size = 0
    for entry in written.patterns:
        if (size := size + entry.size()) > _MAX_TOKENS_IN_ALL:
            message = (
                f"with taps and words written out, there are over {_MAX_TOKENS_IN_ALL:,} tokens."
            )
            raise entry.place.error("patterns", message)
    patterns, warnings = [], []
    for entry in written.patterns:
        patterns += entry.patterns()
        if not can_match(patterns[-1]):
            warnings.append(
                f"{entry.place.at()}: a pattern that starts with a release never fires."
            )
    if not any(each.action is not None or each.token_actions for each in patterns):
        warnings.append(f"{written.place.at()}: no pattern has an `action`, so none can fire.")
    timeout = None if written.timeout_ms is None else written.timeout_ms / 1000
    return PatternFile(
        PatternSet(patterns), timeout, written.layer, written.abort_input, written.ignore_unnamed,
        tuple(warnings),
    )  # fmt: skip
