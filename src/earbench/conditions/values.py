"""Reading the value of one parameter: a number, a list, a range, a word or a file."""

import math
import re
from pathlib import Path

from earbench.audio import AUDIO_SUFFIXES
from earbench.conditions.condition import File, Files, Range, Value, value_text
from earbench.conditions.effect import Parameter
from earbench.errors import EarbenchError, suggest
from earbench.support.globs import find_files, is_glob

MOST_STRENGTHS = 200

_NUMBER = re.compile(r"([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)\s*([a-z%]*)")
# By the last word of a parameter's name: what may follow a number, and what it multiplies by.
UNITS: dict[str, dict[str, float]] = {
    "db": {"db": 1},
    "hz": {"hz": 1, "khz": 1000, "k": 1000},
    "ms": {"ms": 1, "s": 1000},
    "s": {"s": 1, "ms": 0.001},
    "kbps": {"kbps": 1, "k": 1},
    "percent": {"%": 1},
    "cents": {"cents": 1, "semitones": 100, "semitone": 100, "st": 100},
    "factor": {"x": 1},
}
_DECIMAL_COMMA = "A comma separates the strengths of a sweep; write decimals with a point."


def read_values(parameter: Parameter, text: str, folder: Path) -> list[Value]:
    """Return one value, or the several of a sweep."""
    if not text:
        raise EarbenchError(f"{parameter.name} has no value. It takes {allowed(parameter)}.")
    if parameter.is_file:
        return [_file(text, folder)]
    if words := [choice for choice in parameter.choices if isinstance(choice, str)]:
        return [_word(parameter, text, words)]
    items = [item.strip() for item in text.strip("[]").replace("−", "-").lower().split(",")]
    if len(items) > MOST_STRENGTHS:
        raise EarbenchError(f"a sweep has at most {MOST_STRENGTHS} strengths, not {len(items)}.")
    if ".." in text:
        if re.search(r"\.\.\.\d", text):
            raise EarbenchError(f"{text[:40]} is unclear. Write a range as 0.9..1.1.")
        if len(items) > 1:
            raise EarbenchError(f"{parameter.name} is both a range and a list. {_DECIMAL_COMMA}")
        low, high = sorted(_number(parameter, end.strip()) for end in items[0].split("..", 1))
        return [low if low == high else Range(low, high)]
    if len(items) == 1:
        return [_number(parameter, items[0])]
    try:
        numbers = [_number(parameter, item) for item in items]
    except EarbenchError as error:
        if re.fullmatch(r"[-+]?\d+,\d+", text):
            raise EarbenchError(f"{error} {_DECIMAL_COMMA}") from None
        raise
    if len(set(numbers)) < len(numbers):
        raise EarbenchError(f"{parameter.name} has one strength twice. {_DECIMAL_COMMA}")
    if re.search(r",0\d", text):
        raise EarbenchError(f"{parameter.name}={text} is unclear. {_DECIMAL_COMMA}")
    return list(numbers)


def allowed(parameter: Parameter) -> str:
    """Say which values a parameter takes."""
    if parameter.is_file:
        return "an audio file, a folder or a glob"
    if parameter.choices:
        *most, last = map(value_text, parameter.choices)
        return f"{', '.join(most)} or {last}" if most else last
    if math.isinf(parameter.low) and math.isinf(parameter.high):
        return "a number"
    return f"{value_text(parameter.low)} to {value_text(parameter.high)}"


def _number(parameter: Parameter, text: str) -> float:
    units = {"": 1.0} | UNITS.get(parameter.name.rpartition("_")[2], {})
    found = _NUMBER.fullmatch(text)
    if not found or found[2] not in units:
        raise EarbenchError(f"{parameter.name} takes {allowed(parameter)}, not {text[:40]!r}.")
    number = float(found[1])
    if units[found[2]] != 1:
        number = float(f"{number * units[found[2]]:.12g}")
    is_within = math.isfinite(number) and parameter.low <= number <= parameter.high
    if not is_within or (parameter.choices and number not in parameter.choices):
        raise EarbenchError(f"{parameter.name} takes {allowed(parameter)}, not {text[:40]}.")
    if parameter.is_whole and not number.is_integer():
        raise EarbenchError(f"{parameter.name} takes a whole number, not {text[:40]}.")
    return number + 0.0  # Not minus zero.


def _word(parameter: Parameter, text: str, words: list[str]) -> str:
    for word in words:
        if word.casefold() == text.casefold():
            return word
    if "," in text:
        raise EarbenchError(f"only numbers can be swept. Write a condition per {parameter.name}.")
    raise EarbenchError(f"{parameter.name} cannot be {text[:40]!r}. {suggest(text, words)}")


def _file(text: str, folder: Path) -> File | Files:
    try:
        path = (folder / Path(text).expanduser()).absolute()
        if path.is_file():
            return File(text, path)
        if path.is_dir() or is_glob(text, folder):
            pattern, start = ("**", path) if path.is_dir() else (text, folder.absolute())
            paths = find_files(pattern, start, audio=AUDIO_SUFFIXES)
            return Files(text, folder.absolute(), tuple(map(str, paths)))
        if path.exists():
            raise EarbenchError(f"{path} is not a file.")
        beside = [entry.name for entry in path.parent.glob("*") if entry.is_file()]
    except (OSError, RuntimeError, ValueError) as error:
        raise EarbenchError(f"cannot open {text[:200]!r}: {error}.") from error
    hint = suggest(path.name, beside)
    if not hint.startswith("Did"):
        hint = 'Put a path that holds "+" or "," in double quotes.' if beside else ""
    raise EarbenchError(f"there is no file {path}. {hint}".rstrip())
