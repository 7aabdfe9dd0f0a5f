"""What the text of a script mentions: paths, programs, modules and environment variables.

Nothing is parsed or run, so this works for any language. A word that is no file does no harm.
"""

import os
import re
from dataclasses import dataclass, field

from earbench.support.dependencies import kinds

_COMMENT = re.compile(r"^\s*#(?!!).*", re.MULTILINE)
_QUOTED = re.compile(r""""([^"\n]{1,500})"|'([^'\n]{1,500})'""")
_WORD = re.compile(r"[\w./~+%-]+")
_SHELL_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_GETENV = re.compile(r"""(?:environ|getenv|ENV|process\.env)(?:\.get)?\W{1,3}(\w+)""")
_REDIRECTED = re.compile(r"""(?:(?<![-=])>+|\btee(?: -a)?) *((?:"[^"\n]*"|'[^'\n]*'|[^\s;|&)])+)""")
_OPENED_TO_WRITE = re.compile(r"""["']([^"'\n]+)["']\)*(?:, *|\.open\()(?:mode=)?["'][wa]b?["']""")
_IMPORT = re.compile(
    r"""(?:^|[;:"'])[ \t]*(?:from +([\w.]+) +)?import +(\([^)]*\)|[\w., ]+)""", re.MULTILINE
)
_MODULE_OPTION = re.compile(r"""(?:\s-m\s*|import_module\()["']?([A-Za-z_][\w.]*)""")
# These differ from one shell to the next, and decide no output. A program that is found through
# PATH is a dependency itself.
_INCIDENTAL = frozenset(("_", "OLDPWD", "PATH", "PWD", "PYTEST_CURRENT_TEST", "SHLVL", "TMPDIR"))
_VARIABLE_NAME = re.compile(r"[A-Z][A-Z0-9_]+")
_WILDCARD = re.compile(r"\$?\{[^{}\n]*\}|\$\w+|%\d*[sd]")
_NAME_OR_PATTERN = re.compile(r"[\w.*-]+")
_FILE_NAME_IN_BINARY = re.compile(rb"\0([\w ./~+-]{1,255}\.\w{1,12})(?=\0)")


@dataclass
class Mentions:
    """`written` holds the names of the files that the script redirects to or opens for writing."""

    words: set[str] = field(default_factory=set)
    # The names that it computes, as patterns such as `model_*.onnx`.
    patterns: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    modules: set[str] = field(default_factory=set)
    variables: set[str] = field(default_factory=set)


def mentions_in(text: str, *, is_python: bool) -> Mentions:
    """Read a script. In Python only strings can be paths, and in other languages any word."""
    text = _COMMENT.sub("", text)
    found = Mentions(modules=_modules(text), variables=set(_GETENV.findall(text)))
    found.patterns = _patterns(text)
    targets = _OPENED_TO_WRITE.findall(text)
    if not is_python:
        found.variables.update(filter(str.isidentifier, _SHELL_VARIABLE.findall(text)))
        targets += _REDIRECTED.findall(text)
        # `$HOME/x` is known. `$DIR/x` becomes `/x`, which is then also tried beside the script.
        text = _SHELL_VARIABLE.sub(lambda name: _value(name[1]), text)
    strings = [double or single for double, single in _QUOTED.findall(text)]
    found.words = {*strings, *_WORD.findall(" ".join(strings) if is_python else text)}
    found.written = {x.rpartition("/")[2].strip("\"'") for x in targets}
    if "environ" in text or "getenv" in text:
        # A variable's name may be kept in a constant, or passed to a function.
        found.variables.update(filter(_VARIABLE_NAME.fullmatch, strings))
    found.variables -= _INCIDENTAL
    return found


def names_in_binary(content: bytes) -> set[str]:
    """Return the strings of a compiled program that look like the names of files."""
    return {name.decode() for name in _FILE_NAME_IN_BINARY.findall(content)}


def _patterns(text: str) -> set[str]:
    """A bare `*.txt` or `{name}.wav` is left out, since it mostly stands for the recordings."""
    globs = {x for x in _NAME_OR_PATTERN.findall(text) if x[0].isalnum() and "*." in x}
    templates = _NAME_OR_PATTERN.findall(_WILDCARD.sub("*", text))
    return globs | {x for x in templates if "*" in x and kinds.is_weights(x)}


def _value(variable: str) -> str:
    return "" if variable in _INCIDENTAL else os.environ.get(variable, "")


def _modules(text: str) -> set[str]:
    """`from a import b` gives `a.b`, which may be a module too. Relative names keep their dots."""
    modules = set(_MODULE_OPTION.findall(text))
    for package, names in _IMPORT.findall(text):
        prefix = package if not package or package.endswith(".") else f"{package}."
        parts = (name.split() for name in names.strip("()").split(","))
        modules.update(prefix + words[0] for words in parts if words)
    return modules
