"""Recognising secrets by their names: in settings, in command lines and in URLs.

Each `hide_in_...` function returns its argument with `***` for such values, and appends the
secrets that it took out to `found`.
"""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from earbench.support.secrets.masker import KNOWN, MASK, Secret

_HINT = r"key|token|secret|passw|pwd|passphrase|credential|authorization"
_HAS_HINT = re.compile(_HINT)
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r"(?:api|access|secret|private|licen[cs]e|auth|app|client|ssh)?keys?|pwd"
    r"|\w*(?:token|secret|password|passwd|passphrase|credential)s?|authorization"
)
# These only contain such a word. Other names that do, such as OPENAIKEY, may be several words.
_OTHER_WORDS = re.compile(
    r"key(?:word|board|frame|point|note)|(?:mon|tur|don|hoc|joc|whis|hot)key|tokeni[sz]|secretar"
)
_KEY_QUALIFIERS = frozenset(("api", "access", "private", "license", "licence", "auth", "app"))
# A name that ends so says something about a secret, and is not the secret.
_ABOUT = frozenset(
    """file files path dir folder column count size length len limit type name names signature
    profile shift range mode rate env var url uri dim""".split()  # noqa: SIM905
)
_MUSICAL_KEY = re.compile(
    r"[A-G](?:[#b♯♭]|[ -]?(?:sharp|flat))?[ :_-]?(?:m|maj|min|major|minor|\d)?", re.IGNORECASE
)
_SMALL_NUMBER = re.compile(r"[-+]?\d{1,3}(?:\.\d+)?(?:e-\d+)?")
# One word that has a digit, or a capital after a small letter, and is not a number.
_GENERATED = re.compile(r"(?=.*[A-Za-z])(?=.*(?:\d|[a-z][A-Z]))(?!\.{0,2}/|~/|--)\S{8,}")
# Object stores call a file's name its key.
_FILE_NAME = re.compile(r"\S+\.(?:wav|flac|mp3|ogg|opus|m4a|csv|tsv|txt|json|pem)", re.IGNORECASE)
# What stands for a value: a mask, a placeholder, or a shell's variable.
_INDIRECT = re.compile(r"\*\*\*|\{[\w:.]+\}|\$\{?[A-Z_][A-Z0-9_]*\}?|\$\{earbench_.*|\$\(.*")
_SCHEME = re.compile(r"(?:Bearer|Basic|Token)[ ]+", re.IGNORECASE)

_NAME = re.compile(
    rf"(?<![\w./-])(?<!\{{env:)[\w.-]{{0,60}}?(?:{_HINT})[\w.-]{{0,60}}", re.IGNORECASE
)
# What follows the name in NAME=VALUE, "NAME": "VALUE", `Authorization: Bearer VALUE` and
# --NAME VALUE.
_VALUE = re.compile(
    rf"""(?:["']?(?P<sign>=|:[ ]*)|[ ]+)
        (?:{_SCHEME.pattern})?
        (?:"(?P<double>(?:[^"\\]|\\.)*)"|'(?P<single>[^']*)'|(?P<bare>(?:\\.|[^\s"'&;])+))""",
    re.IGNORECASE | re.VERBOSE,
)
_OPTION = re.compile(r"(--?[\w.-]+)(?:=(.*))?", re.DOTALL)
_URL_PASSWORD = re.compile(r"(://[^\s/:@]*:)([^\s/]+)(?=@)")
# Services that take a token in place of the user's name.
_URL_TOKEN = re.compile(r"(://)([\w.~%-]{16,})(?=@)")
_URL = re.compile(r"""://[^\s"']+""")
_QUERY_PART = re.compile(r"([?&]([\w.-]+)=)([^&#]*?)(?=[:.,)]?(?:[&#]|$))")
_SIGNATURES = ("sig", "signature", "x-amz-signature", "x-goog-signature")


@lru_cache(maxsize=1024)
def _secret_words(name: str) -> tuple[str, ...]:
    """Return the words of a name, if it is the name of a secret."""
    words = tuple(word.lower() for word in _WORDS.findall(name))
    if words and words[-1] not in _ABOUT and any(map(_SECRET_WORD.fullmatch, words)):
        return words
    return ()


def is_secret(name: str, value: object) -> bool:
    """Whether a value is to be hidden. `max_tokens: 5`, `key: C` and `keyword: owl` are not."""
    if value is None or isinstance(value, bool) or not _HAS_HINT.search(name.lower()):
        return False
    words, text = _secret_words(name), str(value)
    if not words:
        return _may_name_a_secret(name) and _looks_generated(text)
    if text.lower() in ("", "true", "false", "none") or _INDIRECT.fullmatch(text):
        return False
    if ("tokens" in words or "keys" in words) and text.isdecimal():
        return False
    is_harmless = any(x.fullmatch(text) for x in (_MUSICAL_KEY, _SMALL_NUMBER, _FILE_NAME))
    return is_certain(name) or not is_harmless


def _may_name_a_secret(name: str) -> bool:
    """Whether a name has such a word within another, as `subscriptionkey` has."""
    words = [word.lower() for word in _WORDS.findall(name)]
    if not words or words[-1] in _ABOUT:
        return False
    return any(_HAS_HINT.search(word) and not _OTHER_WORDS.search(word) for word in words)


def _looks_generated(value: object) -> bool:
    """Whether a value looks like a credential. This decides where the name leaves a doubt."""
    if not isinstance(value, str) or _FILE_NAME.fullmatch(value) or _INDIRECT.fullmatch(value):
        return False
    return bool(_GENERATED.fullmatch(value))


def is_certain(name: str) -> bool:
    """Whether a name can only mean a credential. A key may be musical, and a token a word."""
    words = set(_secret_words(name))
    is_qualified = bool(words & _KEY_QUALIFIERS)
    plain = {"key", "keys", "token", "tokens", "pwd"}
    return is_qualified or any(map(_SECRET_WORD.fullmatch, words - plain))


def hide_in_settings(data: Any, found: list[Secret], name: str = "") -> Any:
    """Hide secrets in a tool's settings, at any depth."""
    if isinstance(data, Mapping):
        return {
            key: hide_in_settings(x, found, _name_of(key, data, name)) for key, x in data.items()
        }
    if isinstance(data, list | tuple):
        if not _secret_words(name) and all(isinstance(item, str) for item in data):
            return hide_in_words(data, found)
        return [hide_in_settings(item, found, name) for item in data]
    if is_secret(name, data):
        return _hide(name, str(data), found)
    return hide_in_text(data, found) if isinstance(data, str) else data


def _name_of(key: object, settings: Mapping[Any, Any], outer_name: str) -> str:
    """Return the name that says whether one of some nested settings is secret."""
    if _secret_words(str(key)):
        return str(key)
    # Headers and variables are often listed as {name: API_KEY, value: ...}.
    if key == "value" and _secret_words(str(settings.get("name"))):
        return str(settings["name"])
    # Everything under `credentials:` is secret. Under `keys:`, that depends on the value.
    if is_certain(outer_name) or (_secret_words(outer_name) and _looks_generated(settings[key])):
        return outer_name
    return str(key)


def hide_in_words(words: Sequence[str], found: list[Secret]) -> list[str]:
    """Hide secrets in the words of a command line."""
    hidden = []
    open_option = ""
    for word in words:
        option = _OPTION.fullmatch(word)
        # A generated key may start with a dash.
        if option and is_secret(open_option, word) and _looks_generated(word):
            option = None
        if not option and is_secret(open_option, word):
            hidden.append(_hide(open_option, word, found))
        elif option and is_secret(option[1], option[2]):
            hidden.append(f"{option[1]}={_hide(option[1], option[2], found)}")
        else:
            hidden.append(hide_in_text(word, found))
        takes_value = option and option[2] is None and not word.startswith("--no-")
        open_option = word if takes_value else ""
    return hidden


def hide_in_text(text: str, found: list[Secret]) -> str:
    """Hide secrets in a shell script, a line of JSON, a header or a call of a function."""
    text = hide_in_urls(text, found)
    if not _HAS_HINT.search(text.lower()):
        return text
    parts, done = [], 0
    for named in _NAME.finditer(text):
        name = named[0]
        if named.start() < done or not (_secret_words(name) or _may_name_a_secret(name)):
            continue
        if not (match := _VALUE.match(text, named.end())):
            continue
        is_option = name.startswith("-") and not name.startswith("--no-")
        group = next(x for x in ("double", "single", "bare") if match[x] is not None)
        value = match[group]
        if group == "bare" and not _INDIRECT.fullmatch(value):
            value = value.rstrip(",)]}")
        is_next_option = value.startswith("-") and not _looks_generated(value)
        has_value = match["sign"] or (is_option and not is_next_option)
        if has_value and is_secret(name, value):
            parts += [text[done : match.start(group)], _hide(name, value, found)]
            done = match.start(group) + len(value)
    return "".join([*parts, text[done:]])


def hide_in_urls(text: str, found: list[Secret]) -> str:
    """Hide the passwords of URLs, and the keys and signatures in their queries."""
    if "://" not in text:
        return text

    def password(match: re.Match[str]) -> str:
        if not is_secret("password", match[2]):
            return match[0]
        found.append(Secret(unquote(match[2]), is_certain=True))
        return match[1] + _hide("password", match[2], found)

    def token(match: re.Match[str]) -> str:
        if not _looks_generated(match[2]):
            return match[0]
        return match[1] + _hide("token", match[2], found)

    def query_part(match: re.Match[str]) -> str:
        name = "secret" if match[2].lower() in _SIGNATURES else match[2]
        return match[1] + _hide(name, match[3], found) if is_secret(name, match[3]) else match[0]

    text = _URL_TOKEN.sub(token, _URL_PASSWORD.sub(password, text))
    return _URL.sub(lambda url: _QUERY_PART.sub(query_part, url[0]), text)


def hide_in_command(words: Sequence[str]) -> str:
    """Return a command line that is about to run, as it may be shown. Its secrets become known."""
    found: list[Secret] = []
    hidden = hide_in_words([KNOWN.message(str(word)) for word in words], found)
    KNOWN.add(found)
    return shlex.join(hidden)


def register_environment() -> None:
    """Make the secrets in this process's environment known, since every tool inherits them."""
    KNOWN.add(
        Secret(value, f"{{env:{name}}}", is_certain(name))
        for name, value in os.environ.items()
        if is_secret(name, value) and not Secret(value).is_ordinary
    )


def _hide(name: str, value: str, found: list[Secret]) -> str:
    # A value such as "Bearer {env:KEY}" gives nothing away, and says where the secret is from.
    scheme = _SCHEME.match(value)
    bare = value[scheme.end() :] if scheme else value
    if _INDIRECT.fullmatch(bare):
        return value
    found.append(Secret(bare, is_certain=is_certain(name)))
    return MASK
