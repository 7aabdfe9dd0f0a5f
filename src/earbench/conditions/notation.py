"""Parsing conditions, which are written `effect:name=value,name=value+effect`.

One parameter may have a list of values. That is a sweep, and gives a condition for each value.
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from earbench.audio import AUDIO_SUFFIXES
from earbench.conditions.catalogue import CLEAN, effect_name, find_effect, plain_name
from earbench.conditions.condition import Condition, Step, Value, chain_text
from earbench.conditions.effect import Parameter
from earbench.conditions.values import UNITS, allowed, read_values
from earbench.errors import EarbenchError, suggest

LONGEST_TEXT = 4000
MOST_STEPS = 16

_NAME = r"[^\W\d][\w-]*"
_NEXT_SETTING = rf"[,;:\s]\s*{_NAME}\s*="
_EFFECT = re.compile(r"\s*(\w[\w-]*(?: pass| radio| noise)?)\s*(:?)\s*", re.IGNORECASE)
_KEY = re.compile(rf"({_NAME})\s*=\s*")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"' + r"|'((?:[^']|'')*)'")
# A plus starts the next effect unless it is a sign.
_PLAIN = re.compile(rf".*?(?=$|\+(?![\d.])|{_NEXT_SETTING})")
# In a path, a plus or a comma is only punctuation once the suffix has come.
_PATH = re.compile(rf".+?\.\w{{1,5}}(?=\s*(?:$|\+\s*{_NAME}\s*(?:$|[:+]))|\s*{_NEXT_SETTING})")
_BARE_NUMBER_END = re.compile(r"(?<=\d)(?=\s*(?:,|\.\.|]|$))")
_COLORED_NOISE = re.compile("(white|pink|brown)(?:noise)?")

_Settings = dict[Parameter, list[Value]]


def parse_conditions(text: str, *, folder: Path | None = None) -> list[Condition]:
    """Read a condition. Return a list of one, or of one for each strength of a sweep.

    Files are relative to `folder`, or else to the current folder. A mistake in the text raises
    `EarbenchError`.

    >>> [condition.text for condition in parse_conditions("Low-Pass:4kHz,2kHz")]
    ['lowpass:cutoff_hz=4000', 'lowpass:cutoff_hz=2000']
    """
    try:
        if len(text) > LONGEST_TEXT:
            raise EarbenchError(f"it is longer than {LONGEST_TEXT} characters.")
        if "\0" in text:
            raise EarbenchError("it holds a NUL character.")
        chain = list(_chain(re.sub(r"[\r\n]+", " ", text.strip()), folder or Path()))
        if len(chain) > MOST_STEPS:
            raise EarbenchError(f"a chain has at most {MOST_STEPS} effects.")
        return _conditions([(name, settings) for name, settings in chain if name != CLEAN])
    except EarbenchError as error:
        shown = text if len(text) <= 120 else f"{text[:117]}..."
        raise EarbenchError(f"condition {shown!r}: {error}") from None


def _chain(text: str, folder: Path) -> Iterator[tuple[str, _Settings]]:
    while True:
        head = _EFFECT.match(text)
        if not head:
            raise EarbenchError("the name of an effect is missing. Try clean or noise:snr_db=10.")
        spelling, text = head[1], text[head.end() :]
        if color := _COLORED_NOISE.fullmatch(plain_name(spelling)):
            spelling = "noise"
        name = effect_name(spelling)
        parameters = () if name == CLEAN else find_effect(name).parameters
        settings: _Settings = {}
        if color:
            settings[_parameter(name, parameters, "color")] = [color[1]]
        if not head[2] and text and text[0] != "+":
            raise EarbenchError(
                f"{text[:20]!r} cannot follow {spelling}. Parameters follow a colon, a chain is "
                "joined by +, and separate conditions are given one by one."
            )
        while text and not re.match(r"\+(?![\d.])", text):
            parameter, value, text = _setting(name, parameters, text, folder)
            if parameter in settings:
                raise EarbenchError(f"{parameter.name} is given twice.")
            settings[parameter] = read_values(parameter, value, folder)
        _refuse_clashes(settings)
        for parameter in parameters:
            if parameter.is_required and parameter not in settings:
                raise EarbenchError(f"{name} needs {parameter.name}=, {allowed(parameter)}.")
        yield name, {p: settings[p] for p in parameters if p in settings}
        if not text:
            return
        text = text[1:]


def _setting(
    effect: str, parameters: Sequence[Parameter], text: str, folder: Path
) -> tuple[Parameter, str, str]:
    """Return the parameter that `text` starts with, its value as written, and the rest."""
    if not parameters:
        raise EarbenchError(f"{effect} has no parameters.")
    parameter, unit = parameters[0], ""
    if key := _KEY.match(text):
        if parameter.name == "cents" and plain_name(key[1]) in UNITS["cents"]:
            unit = plain_name(key[1])
        else:
            parameter = _parameter(effect, parameters, key[1])
        text = text[key.end() :]
    elif _is_recording(text):
        parameter = next((each for each in parameters if each.is_file), parameter)
    if found := _QUOTED.match(text):
        value = found[0][1:-1].replace(text[0] * 2, text[0])
    else:
        found = (_path_in(text, folder) if parameter.is_file else None) or _PLAIN.match(text)
        assert found
        value = found[0].strip().rstrip(",; ")
    if unit:
        value = _BARE_NUMBER_END.sub(unit, value)
    return parameter, value, text[found.end() :].lstrip(",;: \t")


def _path_in(text: str, folder: Path) -> re.Match[str] | None:
    """Match the name of a file. A folder or a glob has no suffix, and ends as other values do."""
    path, plain = _PATH.match(text), _PLAIN.match(text)
    if path and os.path.isfile(folder / path[0]):  # noqa: PTH113
        return path
    name = plain[0].strip() if plain else ""
    is_folder = os.path.isdir(folder / os.path.expanduser(name))  # noqa: PTH111, PTH112
    return plain if is_folder or name.endswith("*") else path


def _is_recording(text: str) -> bool:
    path = _PATH.match(text)
    return bool(path and "=" not in path[0] and Path(path[0]).suffix.lower() in AUDIO_SUFFIXES)


def _parameter(effect: str, parameters: Sequence[Parameter], spelling: str) -> Parameter:
    for parameter in parameters:
        if plain_name(spelling) in map(plain_name, (parameter.name, *parameter.aliases)):
            return parameter
    for parameter in parameters:
        stem, _, unit = parameter.name.rpartition("_")
        # A bare `delay=0.5` could be meant as seconds, so milliseconds must be spelt out.
        if unit in UNITS and plain_name(spelling) == plain_name(stem):
            if unit != "ms":
                return parameter
            spelling = f"{spelling}_"
    hint = suggest(spelling, [parameter.name for parameter in parameters])
    raise EarbenchError(f"{effect} has no parameter {spelling.rstrip('_')[:40]!r}. {hint}")


def _refuse_clashes(settings: _Settings) -> None:
    for parameter in settings:
        for other in settings:
            if other.name in parameter.replaces:
                raise EarbenchError(f"give {parameter.name} or {other.name}, not both.")


def _conditions(chain: list[tuple[str, _Settings]]) -> list[Condition]:
    swept = [p for _, settings in chain for p, values in settings.items() if len(values) > 1]
    if len(swept) > 1:
        raise EarbenchError(
            f"only one parameter can be swept, but {swept[0].name} and {swept[1].name} are lists. "
            "Write a condition for each value of one of them."
        )

    def steps(strength: Value | None) -> tuple[Step, ...]:
        return tuple(Step(name, tuple(_chosen(settings, strength))) for name, settings in chain)

    name = chain_text(steps(None))
    if not swept:
        return [Condition(steps(None), name)]
    parameter = swept[0]
    neutral = float(parameter.neutral) if parameter.harsher == "away" else None
    strengths = next(v for _, settings in chain for v in settings.values() if len(v) > 1)
    return [
        Condition(steps(value), name, parameter.name, value, parameter.harshness(value), neutral)
        for value in strengths
        if isinstance(value, float)
    ]


def _chosen(settings: _Settings, strength: Value | None) -> Iterator[tuple[str, Value]]:
    for parameter, values in settings.items():
        if len(values) == 1:
            yield parameter.name, values[0]
        elif strength is not None:
            yield parameter.name, strength
