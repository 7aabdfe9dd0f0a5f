"""Reading FAI-PEP's JSON. Every mistake that can be seen before running is found here."""

import json
import math
import os
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path, PurePosixPath
from typing import Any

from earbench.errors import EarbenchError
from earbench.experiments.batch.model import Benchmark, Command, File
from earbench.experiments.batch.observers import STATISTICS, is_statistic
from earbench.experiments.batch.placeholders import (
    DEVICEHASH,
    HOSTDIR,
    INDEX,
    PROGRAM,
    TEMPDIR,
    TGTDIR,
    Scope,
    Words,
    as_text,
    lookup,
    mark,
    marks_in,
    shown,
)
from earbench.experiments.batch.steps import NO_FAI_PEP, recognise
from earbench.formats.text import decode, quoted

MOST_BATCHES = 1_000_000
_MOST_BENCHMARKS = 10_000
_LARGEST_SPEC_BYTES = 10_000_000
_ON_THE_HOST = (INDEX, HOSTDIR, TEMPDIR, DEVICEHASH)
_SHELL_WORDS = frozenset(("|", ">", ">>", "<", "&&", "||", "2>", "2>&1"))
_MODEL_KEYS = ("files", "repeat", "preprocess", "postprocess", "timeout", "cooldown")
_TEST_KEYS = (
    "identifier", "commands", "input_files", "output_files", "preprocess", "postprocess", "env",
    "timeout", "statistics", "cpu-list",
)  # fmt: skip
_KINDS: dict[type, str] = {
    dict: "an object, in { }",
    list: "a list, in [ ]",
    str: "text, in quotes",
}


@dataclass(frozen=True)
class Given:
    """What the command line adds to a spec."""

    string_map: Mapping[str, Any] = field(default_factory=dict)
    program: str | None = None
    host_programs: Mapping[str, str] = field(default_factory=dict)
    root_model_dir: Path | None = None


def load_spec(path: Path, given: Given) -> tuple[list[Benchmark], list[str]]:
    """Return the tests of a spec, or of all the specs that it lists, and warnings."""
    _check_string_map(given.string_map)
    benchmarks: list[Benchmark] = []
    warnings: list[str] = []
    used: set[str] = set()
    seen: Counter[tuple[str, str]] = Counter()
    for spec, model, tests in _specs(path, {}, ()):
        for position, test in enumerate(tests):
            reader = _Reader(spec, model, test, position, given)
            benchmark = reader.benchmark()
            seen[key := (benchmark.name, benchmark.identifier)] += 1
            if seen[key] > 1:
                benchmark = replace(benchmark, identifier=f"{key[1]} ({seen[key]})")
            benchmarks.append(benchmark)
            warnings += reader.doubts()
            used |= reader.scope.used
            if len(benchmarks) > _MOST_BENCHMARKS:
                raise EarbenchError(f"{path}: over {_MOST_BENCHMARKS:,} tests. Split the list.")
    for flag, names in (
        ("--string_map", given.string_map),
        ("--host-program", given.host_programs),
    ):
        unused = (name for name in names if name.casefold() not in used)
        warnings += [f"{flag}: the spec never uses {{{name}}}." for name in unused]
    if given.program and PROGRAM not in used:
        warnings.append("--program: the spec never uses {program}.")
    return benchmarks, list(dict.fromkeys(warnings))


def parse_json(text: str, name: str) -> dict[str, Any]:
    """Read an object, refusing a key that is given twice."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                raise EarbenchError(f"{name}: the key {key!r} is given twice. Remove one.")
        return dict(pairs)

    try:
        data = json.loads(text, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        raise EarbenchError(
            f"{name}, line {error.lineno}, column {error.colno}: this is not JSON ({error.msg}). "
            "JSON has straight double quotes, no comments and no comma after a last item."
        ) from error
    except (RecursionError, ValueError) as error:
        raise EarbenchError(f"{name}: this JSON is nested too deep, or too long.") from error
    return dict(_checked(data, dict, name))


def _check_string_map(string_map: Mapping[str, Any]) -> None:
    for key, value in string_map.items():
        if key.upper() in (*_ON_THE_HOST, TGTDIR):
            raise EarbenchError(f"--string_map: earbench sets {{{key.upper()}}}. Leave it out.")
        if (first := next(x for x in string_map if x.casefold() == key.casefold())) != key:
            raise EarbenchError(f"--string_map: keys ignore case. Remove {first!r} or {key!r}.")
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str | int | float) for item in items):
            raise EarbenchError(f"--string_map: {key!r} must be text, a number or a list of them.")


def _specs(
    path: Path, defaults: Mapping[str, Any], within: tuple[Path, ...]
) -> Iterator[tuple[Path, dict[str, Any], list[Any]]]:
    """Yield each spec with its model and its tests."""
    if not path.is_file():
        listed = f" It is listed in {within[-1]}." if within else ""
        raise EarbenchError(f"{path}: there is no such file.{listed}")
    if path.resolve() in within:
        raise EarbenchError(f"{path}: this list of benchmarks includes itself.")
    if path.stat().st_size > _LARGEST_SPEC_BYTES:
        raise EarbenchError(f"{path}: over {_LARGEST_SPEC_BYTES // 10**6} MB. Is this a spec?")
    data = parse_json(decode(path.read_bytes(), str(path)), str(path))
    if "benchmarks" in data and "tests" not in data:
        meta = {**defaults, **_checked(data.get("meta", {}), dict, f"{path}: meta")}
        for name in _filled(data["benchmarks"], f"{path}: benchmarks"):
            listed_path = path.parent / _checked(name, str, f"{path}: benchmarks")
            yield from _specs(listed_path, meta, (*within, path.resolve()))
    elif "model" in data and "tests" in data and "benchmarks" not in data:
        model = {**defaults, **_checked(data["model"], dict, f"{path}: model")}
        yield path, model, _filled(data["tests"], f"{path}: tests")
    else:
        raise EarbenchError(
            f"{path}: a spec has `model` and `tests`, or else a list of `benchmarks`. "
            f"This has: {quoted(list(data))}."
        )


def _checked(value: Any, kind: type, where: str) -> Any:
    if not isinstance(value, kind):
        raise EarbenchError(f"{where}: this must be {_KINDS[kind]}, not {quoted(value)}.")
    return value


def _filled(value: Any, where: str) -> list[Any]:
    if not _checked(value, list, where):
        raise EarbenchError(f"{where}: the list is empty.")
    return list(value)


class _Reader:
    """Turns one test, with its model, into a benchmark."""

    def __init__(
        self, spec: Path, model: dict[str, Any], test: Any, position: int, given: Given
    ) -> None:
        self._spec, self._given = spec, given
        self._in_model, self._in_test = f"{spec}: model", f"{spec}: tests[{position}]"
        self._model, self._test = model, _checked(test, dict, self._in_test)
        self._warnings: list[str] = []
        fallbacks = {
            "ID": str(position),
            "SPECDIR": str(spec.parent.resolve()),
            "HOSTPYTHON": sys.executable,
            "FAIPEPROOT": NO_FAI_PEP,
            **({"BUILDDIR": str(Path(given.program).parent)} if given.program else {}),
            **given.host_programs,
        }
        self.scope = Scope(given.string_map, [self._test, model], fallbacks)

    def benchmark(self) -> Benchmark:
        model, test = self._model, self._test
        files = self._files(model, "files", self._in_model, (HOSTDIR, TEMPDIR))
        inputs = self._files(test, "input_files", self._in_test, _ON_THE_HOST)
        outputs = self._files(test, "output_files", self._in_test, (INDEX, TGTDIR))
        late = [*_ON_THE_HOST, *(file.key for file in (*files, *inputs))]
        late += [PROGRAM] if self._given.program else []
        after = [*late, *(file.key for file in outputs)]
        variables = _checked(test.get("env", {}), dict, f"{self._in_test}.env")
        if bad := [name for name in variables if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)]:
            raise EarbenchError(f"{self._in_test}.env: {bad[0]!r} is not a variable's name.")
        return Benchmark(
            spec=self._spec,
            name=self._text(model, "name", self._in_model) or self._spec.stem,
            format=self._text(model, "format", self._in_model) or "",
            identifier=self._text(test, "identifier", self._in_test) or self.scope.text("{ID}", ""),
            metric=self._text(test, "metric", self._in_test) or "",
            repeat=self._repeat(),
            files=files,
            inputs=inputs,
            outputs=outputs,
            set_up=self._stage(model, "preprocess", self._in_model, late),
            prepare=self._stage(test, "preprocess", self._in_test, late),
            commands=self._main_commands([*after, TGTDIR]),
            judge=self._stage(test, "postprocess", self._in_test, after),
            conclude=self._stage(model, "postprocess", self._in_model, after),
            environment={
                name: self.scope.text(as_text(value), f"{self._in_test}.env", [*after, TGTDIR])
                for name, value in variables.items()
            },
            timeout_s=self._number("timeout") or None,
            cooldown_s=self._number("cooldown") or 0,
            statistics=self._statistics(),
            cpu_mask=self._cpu_mask(),
            android_cpu_mask=self._android_cpu_mask(),
        )

    def doubts(self) -> list[str]:
        """Return warnings about what was read, and about what was not."""
        places = (self._model, self._in_model, _MODEL_KEYS), (self._test, self._in_test, _TEST_KEYS)
        for fields, where, known in places:
            for key in fields.keys() - {*known, "command", "command_args", "format", "input"}:
                near = get_close_matches(key[:100].lower(), known, n=1, cutoff=0.85)
                if near and key.casefold() not in self.scope.used:
                    self._warnings.append(f"{where}: `{key}` is not used. Is it `{near[0]}`?")
        if "repeat" in self._test:
            self._warnings.append(f"{self._in_test}: `repeat` belongs in the model.")
        if "converter" in self._model or "converter" in self._test:
            self._warnings.append(f"{self._spec}: `converter` is ignored; observer lines are read.")
        if self._test.get("metric") in ("power", "error"):
            self._warnings.append(
                f"{self._in_test}: earbench does not measure {self._test['metric']}. "
                "It reports what the commands print."
            )
        return self._warnings

    def _text(self, fields: Mapping[str, Any], key: str, where: str) -> str | None:
        value = fields.get(key)
        if isinstance(value, dict | list):
            _checked(value, str, f"{where}.{key}")
        return None if value is None else self.scope.text(as_text(value), f"{where}.{key}")

    def _number(self, key: str) -> float | None:
        """Read a field as its placeholder gives it, so that the two never differ."""
        holders = self._given.string_map, self._test, self._model
        if not any((name := lookup(x, key)) and x[name] is not None for x in holders):
            return None
        text = self.scope.text(f"{{{key}}}", f"{self._spec}: {key}")
        try:
            if 0 <= (number := float(text)) < math.inf:
                return number
        except ValueError:
            pass
        raise EarbenchError(
            f"{self._spec}: `{key}` must be a number, 0 or more, not {quoted(text)}. "
            "A spec has no arithmetic and no units."
        )

    def _repeat(self) -> int:
        repeat = self._number("repeat")
        if repeat is not None and not (repeat.is_integer() and 1 <= repeat <= MOST_BATCHES):
            raise EarbenchError(
                f"{self._spec}: `repeat` must be a whole number from 1 to {MOST_BATCHES:,}."
            )
        return int(repeat or 1)

    def _statistics(self) -> tuple[str, ...]:
        where = f"{self._in_test}.statistics"
        names = _checked(self._test.get("statistics", list(STATISTICS)), list, where)
        for name in names:
            if not is_statistic(_checked(name, str, where)):
                raise EarbenchError(
                    f"{where}: unknown statistic {name!r}. Use mean, stdev, MAD, cv or p0 to p100."
                )
        return tuple(dict.fromkeys(names))

    def _cpu_mask(self) -> str | None:
        value = self._test.get("cpu-list")
        if not value:
            return None
        text = ",".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
        ranges = [re.fullmatch(r" *(\d{1,3})(?:-(\d{1,3}))? *", x) for x in text.split(",")]
        cores = {n for x in ranges if x for n in range(int(x[1]), int(x[2] or x[1]) + 1)}
        if not all(ranges) or not cores:
            raise EarbenchError(f'{self._in_test}.cpu-list: write cores as "0,2-3", not {text!r}.')
        return f"{sum(1 << core for core in cores):x}"

    def _android_cpu_mask(self) -> str | None:
        where = f"{self._in_test}.platform_args"
        arguments = _checked(self._test.get("platform_args", {}), dict, where)
        self._warnings += [f"{where}: `{x}` is ignored." for x in arguments if x != "taskset"]
        mask = self._text(arguments, "taskset", where)
        if mask and not re.fullmatch(r"[0-9a-fA-F]+", mask):
            raise EarbenchError(f"{where}.taskset: {mask!r} is not a mask of cores, such as f0.")
        return mask

    def _files(
        self, fields: Mapping[str, Any], group: str, where: str, late: Collection[str]
    ) -> tuple[File, ...]:
        files: list[File] = []
        for name, entry in _checked(fields.get(group, {}), dict, f"{where}.{group}").items():
            place = f"{where}.{group}.{name}"
            _checked(entry, dict, place)
            for key in entry.keys() - {"filename", "location", "md5"}:
                self._warnings.append(f"{place}: `{key}` is ignored.")
            is_output = group == "output_files"
            raw = entry.get("location", entry.get("filename") if is_output else None)
            if not raw:
                raise EarbenchError(f"{place}: say where the file is, with `location`.")
            location = self.scope.text(_checked(raw, str, f"{place}.location"), place, late)
            stated = _checked(entry.get("filename", ""), str, f"{place}.filename")
            filename = self.scope.text(stated, place, [INDEX] * (INDEX in late))
            filename = filename or PurePosixPath(location).name
            md5 = (self._text(entry, "md5", place) or "").strip().lower()
            if md5 and not re.fullmatch("[0-9a-f]{32}", md5):
                raise EarbenchError(f"{place}.md5: {quoted(md5)} is not 32 hexadecimal digits.")
            file = File(f"{group}.{name}", _inside(filename, place), location, md5 or None, place)
            if is_output:
                relative = location.removeprefix(mark(TGTDIR))
                relative = relative.lstrip("/") if relative != location else relative
                file = replace(file, location=_inside(relative, place))
            elif not file.is_url:
                file = replace(file, location=self._host_path(location, raw, place))
            if not is_output and any(other.filename == file.filename for other in files):
                raise EarbenchError(f"{place}: another file is called {shown(file.filename)!r}.")
            files.append(file)
        return tuple(files)

    def _host_path(self, location: str, raw: str, where: str) -> str:
        if location.startswith((mark(HOSTDIR), mark(TEMPDIR))):
            return location
        if re.match(r"\w+://", location):
            raise EarbenchError(f"{where}: {shown(location)} is not a path or an http(s) URL.")
        if raw.startswith("//"):
            if not self._given.root_model_dir:
                raise EarbenchError(f"{where}: a location with // needs --root_model_dir FOLDER.")
            return str(self._given.root_model_dir.absolute() / location[2:])
        # A path that was typed on the command line starts from where it was typed.
        base = Path.cwd() if self.scope.starts_with_given(raw) else self._spec.parent.resolve()
        return str(base / location)

    def _stage(
        self, fields: Mapping[str, Any], key: str, where: str, late: Collection[str]
    ) -> tuple[Command, ...]:
        if not fields.get(key):
            return ()
        where = f"{where}.{key}"
        stage = _checked(fields[key], dict, where)
        self._warnings += [
            f"{where}: `{x}` is ignored." for x in stage if x not in ("commands", "command")
        ]
        return tuple(recognise(words, at) for at, words in self._commands(stage, where, late))

    def _main_commands(self, late: Collection[str]) -> tuple[Words, ...]:
        test, where = self._test, self._in_test
        if "arguments" in test and not test.keys() & {"commands", "command"}:
            text = _checked(test["arguments"], str, f"{where}.arguments")
            test = {"command": text if "{program}" in text else f"{{program}} {text}"}
        commands = []
        for place, words in self._commands(test, where, late):
            if recognise(words, place).step:
                raise EarbenchError(f"{place}: move this step to a preprocess or postprocess.")
            if (more := self._model.get("command_args")) and mark(PROGRAM) in words:
                place = f"{self._in_model}.command_args"
                words += self.scope.words(_checked(more, str, place), place, late)
            commands.append(words)
        if not commands:
            raise EarbenchError(f"{where}.commands: the list is empty.")
        return tuple(commands)

    def _commands(
        self, fields: Mapping[str, Any], where: str, late: Collection[str]
    ) -> Iterator[tuple[str, Words]]:
        texts = fields.get("commands", fields.get("command"))
        if texts is None:
            raise EarbenchError(f"{where}: there are no `commands`.")
        texts = [texts] if isinstance(texts, str) else _checked(texts, list, f"{where}.commands")
        for position, text in enumerate(texts):
            place = f"{where}.commands[{position}]"
            words = self.scope.words(_checked(text, str, place), place, late)
            if found := _SHELL_WORDS.intersection(words, text.split()):
                self._warnings.append(
                    f"{place}: commands run without a shell, so {min(found)} is a plain argument. "
                    "For a shell, write sh -c '...'."
                )
            yield place, words


def _inside(name: str, where: str) -> str:
    """Return a relative name, or refuse one that leads out of its folder."""
    path = PurePosixPath(name)
    is_marked = set(marks_in(name)) - {INDEX}
    if path.is_absolute() or ".." in path.parts or not path.parts or is_marked or "://" in name:
        raise EarbenchError(
            f"{where}: {shown(name)!r} is not a name within the target's folder. "
            "A filename is relative and has no `..`, and an output lies under {TGTDIR}."
        )
    return os.fspath(path)
