"""The contents of a pattern file. `entries.pattern_files` reads one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from earbench.patterns.matcher import Matcher
from earbench.patterns.pattern_set import PatternSet


@dataclass(frozen=True)
class PatternFile:
    """Patterns, and the settings of their matcher."""

    patterns: PatternSet
    timeout: float | None = None
    """In seconds."""
    layer: int = 0
    abort_input: str | None = None
    ignore_unnamed: bool = False
    """Whether labels that no pattern names are left out. Otherwise they interrupt."""
    warnings: tuple[str, ...] = ()

    def matcher(self) -> Matcher:
        """Make a matcher for one stream."""
        return Matcher(
            self.patterns, timeout=self.timeout, layer=self.layer, abort_input=self.abort_input
        )

    def names(self) -> list[str]:
        """Return the inputs that the patterns use, as written."""
        return list(dict.fromkeys(name for token in self.patterns.rules for name in token.inputs))

    def renamed(self, rename: Callable[[str], str]) -> Self:
        """Return the same patterns over other names."""
        tokens = {
            token: token._replace(inputs=tuple(dict.fromkeys(map(rename, token.inputs))))
            for token in self.patterns.rules
        }
        patterns = PatternSet(
            replace(each, tokens=tuple(map(tokens.__getitem__, each.tokens)))
            for each in self.patterns.patterns
        )
        abort_input = self.abort_input and rename(self.abort_input)
        return replace(self, patterns=patterns, abort_input=abort_input)
