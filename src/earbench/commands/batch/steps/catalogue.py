"""The built-in steps' names and flags. FAI-PEP's scripts are other names for three of them."""

import argparse
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NoReturn

from earbench.commands.batch.spec.model import Command
from earbench.commands.batch.spec.placeholders import Words, fill, marks_in, shown
from earbench.errors import EarbenchError, suggest

PREFIX = "earbench:"
# What `{FAIPEPROOT}` is when the user has no FAI-PEP, and the one data file of it that is known.
NO_FAI_PEP = "/(FAI-PEP)"
SORTED_FOLDERS = Path(NO_FAI_PEP, "libraries/python/labels.txt")

_SCRIPTS = {
    "/libraries/python/imagenet_test_map.py": "list",
    "/libraries/python/classification_compare.py": "compare",
    "/libraries/python/aggregate_classification_results.py": "pool",
}
_STEPS = ("list", "cut", "compare", "pool")


def recognise(words: Words, where: str) -> Command:
    """Tell a built-in step from a program, and check its flags."""
    command = Command(words)
    if words[0].startswith(PREFIX):
        command = Command(words[1:], words[0].removeprefix(PREFIX))
        if command.step not in _STEPS:
            known = suggest(words[0], (PREFIX + step for step in _STEPS))
            raise EarbenchError(f"{where}: there is no step {shown(words[0])!r}. {known}")
    first = int(len(words) > 1 and Path(words[0]).name.startswith("python"))
    for ending, step in _SCRIPTS.items():
        if words[first].endswith(ending):
            command = Command(words[first + 1 :], step)
    for word in command.words:
        if NO_FAI_PEP in word and not (command.step == "list" and str(SORTED_FOLDERS) in word):
            raise EarbenchError(
                f"{where}: {shown(word).replace(NO_FAI_PEP, '{FAIPEPROOT}')} is not built in. Say "
                """where FAI-PEP is, with --string_map '{"FAIPEPROOT": "FOLDER"}'."""
            )
    if command.step:
        try:
            parse(command.step, [fill(x, dict.fromkeys(marks_in(x), "1")) for x in command.words])
        except EarbenchError as error:
            raise EarbenchError(f"{where}: {error}") from error
    return command


def parse(step: str, words: Sequence[str]) -> argparse.Namespace:
    """Read a step's arguments."""
    return _parser(step).parse_args(words)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise EarbenchError(f"{message}. {' '.join(self.format_usage().split())}")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _limit(text: str) -> int | None:
    return None if text == "all" else _count(text)


@cache
def _parser(step: str) -> _Parser:
    parser = _Parser(PREFIX + step, add_help=False, allow_abbrev=False)
    add = parser.add_argument
    if step == "list":
        add("--folder", "--image-dir", type=Path, required=True)
        add("--output", "--output-label-file", type=Path, required=True)
        add("--classes", "--label-file", type=Path)
        add("--limit", "--limit-files", type=_limit)
        add("--limit-per-category", type=_limit)
        add("--shuffle", action="store_true")
        add("--paths", "--output-image-file", type=Path)
    elif step == "cut":
        add("--labels", type=Path, required=True)
        add("--output", type=Path, required=True)
        add("--size", type=_count)
        add("--paths", type=Path)
        add("--files", type=Path)
    elif step == "compare":
        add("--scores", "--benchmark-output", type=Path, required=True)
        add("--labels", type=Path, required=True)
        add("--top", type=_count, default=1)
        add("--name")
    else:
        add("--folder", "--dir", type=Path, required=True)
        add("--prefix", required=True)
        add("--limit", type=_count)
    if step in ("compare", "pool"):
        add("--output", "--result-file", type=Path)
        add("--metric-keyword", help=argparse.SUPPRESS)
    return parser
