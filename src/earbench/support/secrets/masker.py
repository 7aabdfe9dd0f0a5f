"""Finding known secrets in text that a tool wrote, without damaging the text around them."""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus

MASK = "***"

# Shorter values, such as the 1 of an exit code, occur by chance in any message.
_SHORTEST_IN_MESSAGES = 4
_SHORTEST_IN_RESULTS = 6
# From this length on, a value is masked even in the middle of a word.
_SHORTEST_WITHIN_WORDS = 8
# A message may hold only the start or the end of a secret. This much of either gives it away.
_FRAGMENT = 8
_STARTS_OF_PATHS = ("/", "~/", "./")
_STAND_IN = r"\{env:\w+\}"
_MARKER = r"<secret [0-9a-f]{32} \d+>"
_WORD = r"(?:[A-Z]?[a-z]{1,14}|[A-G][#b]?)"
# A speech model's special tokens, such as <blank> and [noise], are words in brackets.
_PLAIN_WORDS = re.compile(rf"[<\[]?{_WORD}(?:[ _-]{_WORD})*[>\]]?|[-+]?\d{{0,6}}(?:\.\d+)?")


@dataclass(frozen=True)
class Secret:
    """A value, and what is recorded in its place."""

    value: str = field(repr=False)
    stand_in: str = MASK
    # Whether its name leaves no doubt, as `password` does and `key` or `{env:SPECIES}` do not.
    is_certain: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        """Register the secret in each process that unpickles it, such as a cluster's worker."""
        return _unpickle_secret, (self.value, self.stand_in, self.is_certain)

    @property
    def is_ordinary(self) -> bool:
        """Whether it is a path or plain words, which results may hold for reasons of their own."""
        if self.value.startswith(_STARTS_OF_PATHS) and not self.is_certain:
            return True
        says_so = re.search("secret|token|passw", self.value, re.IGNORECASE)
        return not (self.is_certain or says_so) and bool(_PLAIN_WORDS.fullmatch(self.value))


class Masker:
    """A set of secrets to look for."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        """Forget every secret."""
        self._secrets: dict[str, Secret] = {}
        self._in_messages = self._in_results = _Search([])

    def add(self, secrets: Iterable[Secret]) -> None:
        """Look for these too."""
        new = {x.value: x for x in secrets if len(x.value) >= _SHORTEST_IN_MESSAGES}
        if new.keys() <= self._secrets.keys():
            return
        self._secrets = new | self._secrets
        wanted = [x for x in self._secrets.values() if not _is_harmless_in_messages(x)]
        self._in_messages = _Search(wanted)
        self._in_results = _Search(
            [x for x in wanted if len(x.value) >= _SHORTEST_IN_RESULTS and not x.is_ordinary]
        )

    def __bool__(self) -> bool:
        return bool(self._in_messages)

    def __len__(self) -> int:
        return len(self._secrets)

    def message(self, text: str) -> str:
        """Mask text that is only for people to read, such as an error or a tool's stderr."""
        return self._in_messages.mask(text)

    def result(self, text: str) -> str:
        """Mask a label or the like. Only values that cannot be there by chance are replaced."""
        return self._in_results.mask(text)

    def conceal(self, document: str) -> str:
        """Take secrets out of JSON text in a way that `reveal` undoes, if it knows them too."""
        secrets = (x for x in self._secrets.values() if x.stand_in != MASK or not x.is_ordinary)
        markers = {
            spelling: _marker(secret, number)
            for secret in secrets
            for number, spelling in enumerate(_spellings_in_json(secret.value))
            if spelling in document
        }
        if not markers:
            return document
        pattern = "|".join(map(re.escape, sorted(markers, key=len, reverse=True)))
        return re.sub(pattern, lambda found: markers[found[0]], document)

    def reveal(self, document: str) -> str:
        """Undo `conceal`."""
        if not re.search(_MARKER, document):
            return document
        spellings = {
            _marker(secret, number): spelling
            for secret in self._secrets.values()
            for number, spelling in enumerate(_spellings_in_json(secret.value))
        }
        return re.sub(_MARKER, lambda found: spellings.get(found[0], found[0]), document)

    def occurs_in(self, data: Any) -> bool:
        """Whether `result` would change any text within JSON data."""
        if not self._in_results:
            return False
        text = json.dumps(data, default=str)
        return self.result(text) != text


class _Search:
    def __init__(self, secrets: list[Secret]) -> None:
        self._stand_ins = {
            spelling.lower(): secret.stand_in
            for secret in secrets
            for spelling in _spellings(secret.value)
        }
        self._random = [x for x in secrets if _looks_random(x)]
        spellings = sorted(self._stand_ins, key=len, reverse=True)
        # A stand-in comes first, so that masking twice changes nothing.
        self._pattern = re.compile("|".join([_STAND_IN, *map(_pattern, spellings)]), re.IGNORECASE)

    def __bool__(self) -> bool:
        return bool(self._stand_ins)

    def mask(self, text: str) -> str:
        if not self._stand_ins:
            return text
        text = self._pattern.sub(self._replace, text)
        for secret in self._random:
            if secret.value[:_FRAGMENT] in text:
                text = _mask_starts(text, secret.value, secret.stand_in)
            if secret.value[-_FRAGMENT:] in text:
                text = _mask_starts(text[::-1], secret.value[::-1], secret.stand_in[::-1])[::-1]
        return text

    def _replace(self, found: re.Match[str]) -> str:
        if re.fullmatch(_STAND_IN, found[0]):
            return found[0]
        return self._stand_ins.get(found[0].lower(), MASK)


def _is_harmless_in_messages(secret: Secret) -> bool:
    """A path, or a short word as in `key: minor`, is hidden only where it is set."""
    if secret.stand_in != MASK or not secret.is_ordinary:
        return False
    return len(secret.value) < _SHORTEST_IN_RESULTS or secret.value.startswith(_STARTS_OF_PATHS)


def _spellings(value: str) -> set[str]:
    """Return the value as shells, Python, JSON and URLs write it, and each of its long lines."""
    raw = value.encode(errors="backslashreplace")
    escaped = [repr(value)[1:-1], repr(raw)[2:-1], json.dumps(value)[1:-1]]
    quoted = [value.replace("'", "'\"'\"'"), value.replace("'", "'\\''")]
    lines = [line.strip() for line in value.splitlines()]
    long_lines = [line for line in lines if len(line) >= _SHORTEST_WITHIN_WORDS]
    return {value, *escaped, *quoted, quote(raw, safe=""), quote_plus(raw), *long_lines}


def _spellings_in_json(value: str) -> list[str]:
    spellings = _spellings(value)
    # A path may also be saved relative to its folder.
    if len(name := value.rpartition("/")[2]) >= _SHORTEST_WITHIN_WORDS:
        spellings.add(name)
    return sorted(json.dumps(spelling)[1:-1] for spelling in spellings)


def _marker(secret: Secret, spelling: int) -> str:
    return f"<secret {slow_digest(secret.value)} {spelling}>"


def _pattern(spelling: str) -> str:
    if len(spelling) >= _SHORTEST_WITHIN_WORDS:
        return re.escape(spelling)
    return rf"(?<![^\W_]){re.escape(spelling)}(?![^\W_])"


def _looks_random(secret: Secret) -> bool:
    """Whether even a part of the value is unlikely to be anything else."""
    value = secret.value
    is_mixed = any(map(str.isdigit, value)) and "://" not in value and not secret.is_ordinary
    return len(value) >= 2 * _FRAGMENT and (secret.is_certain or is_mixed)


def _mask_starts(text: str, value: str, stand_in: str) -> str:
    """Replace each stretch of the text that is the start of the value."""
    parts, done = [], 0
    while (at := text.find(value[:_FRAGMENT], done)) >= 0:
        parts += [text[done:at], stand_in]
        length = _FRAGMENT
        while length < len(value) and text.startswith(value[length], at + length):
            length += 1
        done = at + length
    return "".join([*parts, text[done:]])


# The secrets that this process has met.
KNOWN = Masker()


def _unpickle_secret(value: str, stand_in: str, is_certain: bool) -> Secret:
    KNOWN.add([secret := Secret(value, stand_in, is_certain)])
    return secret


def seal(secrets: Iterable[Secret]) -> dict[str, str]:
    """Return the part of a tool's definition that changes when one of its secrets does."""
    values = [secret.value for secret in secrets]
    return {"secrets": slow_digest(json.dumps(values))} if values else {}


@lru_cache(maxsize=256)
def slow_digest(text: str) -> str:
    """Return a digest that takes 16 MB and tens of milliseconds to check each guess against."""
    content = text.encode(errors="backslashreplace")
    return hashlib.scrypt(content, salt=b"earbench secrets", n=1 << 14, r=8, p=2, dklen=16).hex()
