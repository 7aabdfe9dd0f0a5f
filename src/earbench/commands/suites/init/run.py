"""Writing a first suite for a folder of recordings and their label files."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from earbench.audio import AUDIO_SUFFIXES, measure_audio
from earbench.commands.suites.init.tables import LabelFile, choose_truth, find_audio, read_tables
from earbench.errors import EarbenchError
from earbench.formats import (
    join_recordings,
)
from earbench.suite import json_schema
from earbench.support.cache import write_atomically
from earbench.support.folders import files_under
from earbench.support.globs import find_files

# Fewer files than this are clearer one by one than as a glob.
_FEWEST_FOR_GLOB = 4
_SUITE_NAMES = {"overlap": "labelled", "onset": "onsets", "clip": "clips"}

_TOOLS = """\
# Run this with `earbench test`. Paths are relative to this file.

tools:
  baseline:                 # finds whatever is loud, and gives it no label
    builtin: energy
  # mine:                   # your own detector: any program...
  #   executable: my-detector
  #   command: "{source}"
  # mine_too:               # ...or a function of (samples, sample_rate)
  #   python: detector.py:detect"""


@dataclass(frozen=True)
class NewSuite:
    """What `init_suite` wrote, and what it made of the folder."""

    path: Path
    schema: Path
    recordings: int
    labelled_recordings: int
    label_files: int
    saved_results: tuple[str, ...]
    """The tools that stand for detector outputs found in the folder."""
    left_out: tuple[str, ...]
    """Each file that the suite does not use, with the reason."""


def init_suite(folder: Path, *, output: Path | None = None) -> NewSuite:
    """Write a suite for the recordings and labels under `folder`, and a schema beside it.

    The suite goes to `output`, by default `suite.yml` in the folder. No file is overwritten.
    """
    if not folder.is_dir():
        raise EarbenchError(f"{folder}: this is not a folder. Give the one with your recordings.")
    output = folder / "suite.yml" if output is None else output
    output = output / "suite.yml" if output.is_dir() else output
    _require_absent(output)
    root = folder.resolve()
    audio = files_under(root, AUDIO_SUFFIXES)
    if not audio:
        raise EarbenchError(
            f"{folder}: there are no recordings here. To score label files without their audio, "
            "use `earbench score`."
        )
    left_out: list[str] = []
    tables = read_tables(root, left_out)
    paths = _Paths(Path(os.path.realpath(output.parent)))
    truth = choose_truth([table for table in tables if not table.is_output], audio, left_out)
    results = _saved_results([table for table in tables if table.is_output], audio, paths, left_out)
    labelled = {path for table in truth for path in table.audio}
    reasons = tuple(reason.replace(f"{root}/", "") for reason in left_out)

    lines = [_TOOLS]
    active = [name for name, (_, heard) in results.items() if labelled <= heard]
    for name, (source, _) in results.items():
        if name in active:
            lines += [f"  {name}:    # found in the folder", f"    results: {_quote(source)}"]
        else:
            remark = "found in the folder, but some labelled recordings have no output"
            lines += [f"  # {name}:    # {remark}", f"  #   results: {_quote(source)}"]
    lines += ["", "test_suites:", *_labelled_suites(truth, paths)]
    lines += _unlabelled_suite([path for path in audio if path not in labelled], paths)
    if reasons:
        lines += ["", "# Left out:", *(f"# - {_escape(reason)}" for reason in reasons)]
    _require_absent(output)  # reading a large folder takes a while
    schema = _write(output, lines)
    return NewSuite(output, schema, len(audio), len(labelled), len(truth), tuple(active), reasons)


def _require_absent(output: Path) -> None:
    if os.path.lexists(output):
        raise EarbenchError(f"{output} exists already. Choose another name with --output FILE.")


@dataclass(frozen=True)
class _Paths:
    """Spells paths as a suite in the folder `base` must."""

    base: Path

    def of(self, path: Path) -> str:
        return os.path.relpath(path, self.base)

    def glob(self, paths: Sequence[Path], ending: str) -> str | None:
        """Return a pattern that matches these files and no others, if a simple one does."""
        shared = _folder_of(paths)
        below = "" if all(path.parent == shared for path in paths) else "**/"
        pattern = f"{self.of(shared)}/{below}*{ending}".removeprefix("./")
        try:
            return pattern if set(find_files(pattern, self.base)) == set(paths) else None
        except EarbenchError:
            return None


def _by_ending(tables: Iterable[LabelFile]) -> dict[str, list[LabelFile]]:
    groups: dict[str, list[LabelFile]] = {}
    for table in tables:
        groups.setdefault(table.ending, []).append(table)
    return groups


def _saved_results(
    tables: list[LabelFile], audio: list[Path], paths: _Paths, left_out: list[str]
) -> dict[str, tuple[str, set[Path]]]:
    """Name a tool for each kind of detector output; give its `results:` and its recordings."""
    results: dict[str, tuple[str, set[Path]]] = {}
    for ending, group in _by_ending(tables).items():
        find_audio(group, audio, left_out)
        if not any(table.audio for table in group):
            continue
        files = [table.path for table in group]
        source = paths.of(files[0]) if len(files) == 1 else paths.glob(files, ending)
        heard = [path for table in group for path in table.audio]
        if source is None or len(set(heard)) < len(heard):
            left_out += [
                f"{table.path}: it has a detector's output, not labels. To score it, put each "
                "detector's files in a folder, and add a tool with `results: FOLDER`."
                for table in group
                if table.audio
            ]
            continue
        stem = "birdnet" if "birdnet" in files[0].name.casefold() else "saved"
        names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
        results[next(name for name in names if name not in results)] = (source, set(heard))
    return results


def _labelled_suites(truth: list[LabelFile], paths: _Paths) -> Iterator[str]:
    for mode, name in _SUITE_NAMES.items():
        if not (tables := [table for table in truth if table.mode == mode]):
            continue
        yield f"  {name}:"
        yield "    include_tests:          # add `exhaustive: true` where every call is labelled"
        for ending, group in _by_ending(tables).items():
            yield from _includes(group, ending, paths)
        yield "    scoring:"
        yield f"      mode: {mode}"
        if mode != "clip":  # with one class, any answer would be right
            yield "      collapse: true        # labels count as one; drop it for real tools"
        if not all(table.is_empty for table in tables):
            yield '    require: {f1: ">=0"}    # any score passes: raise it to what you need'


def _includes(tables: list[LabelFile], ending: str, paths: _Paths) -> Iterator[str]:
    def entry(source: str, audio: Path | None) -> str:
        where = "" if audio is None else f"\n        audio: {_quote(paths.of(audio))}"
        return f"      - from: {_quote(source)}{where}"

    may_share_entry = len(tables) >= _FEWEST_FOR_GLOB and not any(t.ranges for t in tables)
    if may_share_entry and (glob := paths.glob([t.path for t in tables], ending)):
        if all(table.is_beside_audio for table in tables):
            yield entry(glob, None)
            return
        if not any(table.is_beside_audio for table in tables):
            yield entry(glob, _folder_of([path for table in tables for path in table.audio]))
            return
    for table in tables:
        audio = table.audio[0] if len(table.audio) == 1 else _folder_of(table.audio)
        yield entry(paths.of(table.path), None if table.is_beside_audio else audio)
        if table.ranges is not None:
            yield f"        annotated: {_quote(paths.of(table.ranges))}"
        elif (seconds := _length_of_excerpt(table)) is not None:
            yield f"        annotated: [0, {seconds:.3f}]    # the labels outlast the audio"


def _length_of_excerpt(table: LabelFile) -> float | None:
    """Return the recording's length if it has another name, and is shorter than its labels."""
    if len(table.recordings) > 1 or table.last_start is None:
        return None
    if join_recordings([str(table.audio[0])], table.recordings):
        return None
    try:
        seconds = measure_audio(table.audio[0]).duration
    except EarbenchError:
        return None  # the run will say what is wrong with it
    return seconds if table.last_start > seconds else None


def _folder_of(files: Sequence[Path]) -> Path:
    return Path(os.path.commonpath([path.parent for path in files]))


def _unlabelled_suite(audio: list[Path], paths: _Paths) -> Iterator[str]:
    if not audio:
        return
    yield "  unlabelled:               # with no `expect`, a tool only has to run"
    yield "    tests:"
    for suffix in dict.fromkeys(path.suffix.lower() for path in audio):
        files = [path for path in audio if path.suffix.lower() == suffix]
        glob = paths.glob(files, suffix) if len(files) >= _FEWEST_FOR_GLOB else None
        for source in [glob] if glob else map(paths.of, files):
            yield f"      - file: {_quote(source)}"


def _escape(text: str) -> str:
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in text)


def _quote(text: str) -> str:
    return _escape(json.dumps(text, ensure_ascii=False))


def _write(output: Path, lines: list[str]) -> Path:
    """Write the suite, and return the path of its schema, which an earlier suite may share."""
    content = (json.dumps(json_schema(), indent=2) + "\n").encode()
    names = (f"earbench{f'-{number}' * (number > 1)}.schema.json" for number in count(1))
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        schema = next(
            path
            for path in map(output.with_name, names)
            if not os.path.lexists(path) or (path.is_file() and path.read_bytes() == content)
        )
        if not schema.exists():
            write_atomically(schema, content)
        # Half a suite would test too little, and stand in the way of the next attempt.
        text = "\n".join([f"# yaml-language-server: $schema={schema.name}", *lines, ""])
        write_atomically(output, text.encode())
    except OSError as error:
        raise EarbenchError(
            f"{output}: {error.strerror}. Write the suite elsewhere with --output FILE."
        ) from None
    return schema
