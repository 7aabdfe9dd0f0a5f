"""Whether a batch may be prepared before the one before it has been judged.

That is safe only if preparing and judging have no file in common. The paths that their commands
name are compared, and the first preparation is watched for files that no command names. Any doubt
keeps the batches in strict order.
"""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from earbench.commands.batch.resuming.undo import Signature, survey
from earbench.commands.batch.spec.model import Benchmark, Command
from earbench.commands.batch.spec.placeholders import (
    HOSTDIR,
    INDEX,
    TEMPDIR,
    TGTDIR,
    fill,
    mark,
    marks_in,
    shown,
)

_SCRATCH = (mark(HOSTDIR), mark(TEMPDIR))
_SEPARATORS = re.compile(r"""[\s'"<>|;&()=,:]+""")
# From here on, a path is made by a shell or a script, and could be anything in its folder.
_COMPUTED = re.compile(r"[^/]*[*?\[{$%`].*", re.DOTALL)
_FILE_NAME = re.compile(r"[\w.-]*[^\W\d][\w.-]*\.[A-Za-z]\w{0,4}")
_SCRIPTS = (".py", ".sh", ".awk", ".pl", ".rb", ".js", ".r", ".jl")


def scripts_in(words: Iterable[str]) -> list[str]:
    """Return the program that a command starts, and the script that it is given."""
    first, *rest = words
    return [first, *[word for word in rest[:2] if word.lower().endswith(_SCRIPTS)][:1]]


class Sharing:
    """The files that a benchmark's stages name, with their marks."""

    def __init__(self, benchmark: Benchmark) -> None:
        self._inputs = {file.key: file.location for file in benchmark.inputs if not file.is_url}
        made = {x.key: x.location for x in benchmark.files if x.location.startswith(_SCRATCH)}
        self._has_preparation = bool(benchmark.prepare)
        self._preparing = self._paths(benchmark.prepare, self._inputs | made)
        self._judging = self._paths(benchmark.judge, self._inputs | made)
        main = [Command(words) for words in benchmark.commands]
        self._running = self._paths([*main, Command(("", *benchmark.environment.values()))], {})
        # What a built-in step reads is known. A program may read what it does not name.
        self._may_read_anything = bool(self._running) or any(not x.step for x in benchmark.judge)

    def named(self) -> str | None:
        """Say which path the commands share, if any."""
        made = self._preparing | {os.path.normpath(path) for path in self._inputs.values()}
        for path in sorted(self._judging | self._running) if self._has_preparation else ():
            if any(_may_collide(path, other) for other in made):
                return f"preprocess and a later step both use {shown(path)}"
        for path in sorted(self._running):
            if any(_may_collide(path, other) for other in self._judging):
                return f"the commands and postprocess both use {shown(path)}"
        return None

    @property
    def needs_order(self) -> bool:
        """Whether judging keeps a file from batch to batch, so that none may be passed over."""
        return any(mark(INDEX) not in path for path in self._judging | self._running)

    def scratch_paths(self, *, judging: bool, values: Mapping[str, str]) -> list[str]:
        """Return the scratch files that a stage of one batch may change."""
        paths = self._judging if judging else self._preparing
        return sorted(fill(path, values) for path in paths if path.startswith(_SCRATCH))

    def watch(self, folders: Iterable[str], values: Mapping[str, str]) -> dict[str, Signature]:
        """Survey the scratch folders, and the top of the other `folders`."""
        if not (self._may_read_anything and self._has_preparation):
            return {}
        scratch = [os.path.realpath(values[name]) for name in (HOSTDIR, TEMPDIR)]
        return dict(survey(scratch)) | dict(survey(folders, deep=False))

    def unnamed(
        self, before: dict[str, Signature], after: dict[str, Signature], values: Mapping[str, str]
    ) -> str | None:
        """Say which file a preparation wrote, that is neither an input nor numbered by batch."""
        own = [*self._inputs.values(), *(x for x in self._preparing if mark(INDEX) in x)]
        roots = [os.path.realpath(fill(path, values)) for path in own]
        for path, signature in after.items():
            is_written = signature[0] >= 0 and signature != before.get(path)
            if is_written and not any(_is_within(path, root) for root in roots):
                return f"preprocess writes {Path(path).name}, which a later step might read"
        return None

    def _paths(self, commands: Iterable[Command], locations: Mapping[str, str]) -> set[str]:
        paths = set()
        for command in commands:
            code = [] if command.step else scripts_in(command.words)
            for word in (x for x in command.words if x not in code or x.startswith(_SCRATCH)):
                for part in _SEPARATORS.split(word):
                    part = fill(part, {x: locations.get(x, mark(x)) for x in marks_in(part)})
                    if path := _path_in(part):
                        paths.add(path)
        return paths


def _path_in(text: str) -> str | None:
    """Return the path on the host that a piece of a word may be."""
    starts = [text.index(root) for root in _SCRATCH if root in text]
    text = text[min(starts, default=0) :]
    # Whatever else is marked lies on the target, is a batch's own, or is only read.
    if any(name == TGTDIR or not name.isupper() for name in marks_in(text)):
        return None
    if text.startswith("/dev/") or not ("/" in text or starts or _FILE_NAME.fullmatch(text)):
        return None
    text = _COMPUTED.sub("", text) or (text if not starts else text[: text.index("\0", 1) + 1])
    return os.path.normpath(text if starts else Path.cwd() / text) if text.strip("/") else None


def _may_collide(first: str, second: str) -> bool:
    """Whether one batch's `first` could be, or hold, another batch's `second`."""
    if mark(INDEX) in first and mark(INDEX) in second:
        return False
    return _may_hold(first, second) or _may_hold(second, first)


def _may_hold(outer: str, inner: str) -> bool:
    outer, inner = (re.sub(r"\d+", "0", x.replace(mark(INDEX), "0")) for x in (outer, inner))
    return _is_within(inner, outer)


def _is_within(path: str, root: str) -> bool:
    return path == root or path.startswith(f"{root}/")
