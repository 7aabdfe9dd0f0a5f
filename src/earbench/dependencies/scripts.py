"""What the text of a script mentions: paths, programs, modules and environment variables.

Nothing is parsed or run, so this works for any language. A word that is no file does no harm.
"""

import os
import re
from dataclasses import dataclass, field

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
_SECRET = re.compile("key|token|secret|passw|credential", re.IGNORECASE)


@dataclass
class Mentions:
    """`written` holds the names of the files that the script redirects to or opens for writing."""

    words: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    modules: set[str] = field(default_factory=set)
    variables: set[str] = field(default_factory=set)


def mentions_in(text: str, *, is_python: bool) -> Mentions:
    """Read a script. In Python only strings can be paths, and in other languages any word."""
    text = _COMMENT.sub("", text)
    found = Mentions(modules=_modules(text), variables=set(_GETENV.findall(text)))
    targets = _OPENED_TO_WRITE.findall(text)
    if not is_python:
        found.variables.update(filter(str.isidentifier, _SHELL_VARIABLE.findall(text)))
        targets += _REDIRECTED.findall(text)
        # `$HOME/x` is known. `$DIR/x` becomes `/x`, which is then also tried beside the script.
        text = _SHELL_VARIABLE.sub(lambda name: _value(name[1]), text)
    strings = [double or single for double, single in _QUOTED.findall(text)]
    found.words = {*strings, *_WORD.findall(" ".join(strings) if is_python else text)}
    found.written = {x.rpartition("/")[2].strip("\"'") for x in targets}
    # Not even the digest of a secret is saved.
    found.variables = {x for x in found.variables - _INCIDENTAL if not _SECRET.search(x)}
    return found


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
