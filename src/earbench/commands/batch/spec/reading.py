"""Reading FAI-PEP's JSON. Every mistake that can be seen before running is found here."""

import math
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from earbench.commands.batch.metric_lines import STATISTICS, is_statistic
from earbench.commands.batch.options import BatchOptions
from earbench.commands.batch.spec.file_groups import FileReader
from earbench.commands.batch.spec.json_files import checked, require_usable, specs_in
from earbench.commands.batch.spec.model import Benchmark, Command
from earbench.commands.batch.spec.placeholders import (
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
    shown,
)
from earbench.commands.batch.steps.catalogue import NO_FAI_PEP, recognise
from earbench.errors import EarbenchError
from earbench.formats.text import quoted
from earbench.support.secrets.masker import KNOWN, Secret
from earbench.support.secrets.named import hide_in_settings, hide_in_words

MOST_BATCHES = 1_000_000
_MOST_BENCHMARKS = 10_000
_ON_THE_HOST = (INDEX, HOSTDIR, TEMPDIR, DEVICEHASH)
_SHELL_WORDS = frozenset(("|", ">", ">>", "<", "&&", "||", "2>", "2>&1"))
_MODEL_KEYS = ("files", "repeat", "preprocess", "postprocess", "timeout", "cooldown")
_TEST_KEYS = (
    "identifier", "commands", "input_files", "output_files", "preprocess", "postprocess", "env",
    "timeout", "statistics", "cpu-list",
)  # fmt: skip


def load_spec(options: BatchOptions) -> tuple[list[Benchmark], list[str]]:
    """Return the tests of a spec, or of all the specs that it lists, and warnings."""
    _check_string_map(options.placeholders)
    benchmarks: list[Benchmark] = []
    warnings: list[str] = []
    used: set[str] = set()
    seen: Counter[tuple[str, str]] = Counter()
    for spec, model, tests in specs_in(Path(options.spec)):
        for position, test in enumerate(tests):
            reader = _Reader(spec, model, test, position, options)
            benchmark = reader.benchmark()
            seen[key := (benchmark.name, benchmark.identifier)] += 1
            if seen[key] > 1:
                benchmark = replace(benchmark, identifier=f"{key[1]} ({seen[key]})")
            benchmarks.append(benchmark)
            warnings += reader.warnings()
            used |= reader.scope.used
            if len(benchmarks) > _MOST_BENCHMARKS:
                raise EarbenchError(
                    f"{options.spec}: over {_MOST_BENCHMARKS:,} tests. Split the list."
                )
    for flag, names in (
        ("--string_map", options.placeholders),
        ("--host-program", options.host_executables),
    ):
        unused = (name for name in names if name.casefold() not in used)
        warnings += [f"{flag}: the spec never uses {{{name}}}." for name in unused]
    if options.executable and PROGRAM not in used:
        warnings.append("--program: the spec never uses {program}.")
    return benchmarks, list(dict.fromkeys(warnings))


def _check_string_map(string_map: Mapping[str, Any]) -> None:
    require_usable(dict(string_map), "--string_map")
    for key, value in string_map.items():
        if key.upper() in (*_ON_THE_HOST, TGTDIR):
            raise EarbenchError(f"--string_map: earbench sets {{{key.upper()}}}. Leave it out.")
        if (first := next(x for x in string_map if x.casefold() == key.casefold())) != key:
            raise EarbenchError(f"--string_map: keys ignore case. Remove {first!r} or {key!r}.")
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str | int | float) for item in items):
            raise EarbenchError(f"--string_map: {key!r} must be text, a number or a list of them.")


class _Reader:
    """Turns one test, with its model, into a benchmark."""

    def __init__(
        self, spec: Path, model: dict[str, Any], test: Any, position: int, options: BatchOptions
    ) -> None:
        self._spec, self._options = spec, options
        self._in_model, self._in_test = f"{spec}: model", f"{spec}: tests[{position}]"
        self._model, self._test = model, checked(test, dict, self._in_test)
        self._warnings: list[str] = []
        fallbacks = {
            "ID": str(position),
            "SPECDIR": str(spec.parent.resolve()),
            "HOSTPYTHON": sys.executable,
            "FAIPEPROOT": NO_FAI_PEP,
            **options.host_executables,
        }
        if options.executable and Path(options.executable).is_absolute():
            fallbacks["BUILDDIR"] = str(Path(options.executable).parent)
        self.scope = Scope(options.placeholders, [self._test, model], fallbacks)

    def benchmark(self) -> Benchmark:
        model, test = self._model, self._test
        folder = self._spec.parent.resolve()
        reader = FileReader(self.scope, folder, self._options.root_model_dir, self._warnings)
        files = reader.group(model, "files", self._in_model, (HOSTDIR, TEMPDIR))
        inputs = reader.group(test, "input_files", self._in_test, _ON_THE_HOST)
        outputs = reader.group(test, "output_files", self._in_test, (INDEX, TGTDIR))
        late = [*_ON_THE_HOST, *(file.key for file in (*files, *inputs))]
        late += [PROGRAM] if self._options.executable else []
        after = [*late, *(file.key for file in outputs)]
        variables = checked(test.get("env", {}), dict, f"{self._in_test}.env")
        if bad := [name for name in variables if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)]:
            raise EarbenchError(f"{self._in_test}.env: {bad[0]!r} is not a variable's name.")
        benchmark = Benchmark(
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
        return replace(benchmark, secrets=self._secrets(benchmark))

    def _secrets(self, benchmark: Benchmark) -> tuple[Secret, ...]:
        """Find the secrets in a benchmark's commands, `env` and URLs, and make them known."""
        found = list(self.scope.secrets)
        commands = [*(x.words for x in benchmark.host_commands), *benchmark.commands]
        locations = [file.location for file in (*benchmark.files, *benchmark.inputs)]
        for words in (*commands, locations):
            hide_in_words([shown(word) for word in words], found)
        hide_in_settings({name: shown(x) for name, x in benchmark.environment.items()}, found)
        KNOWN.add(found)
        return tuple(dict.fromkeys(found))

    def warnings(self) -> list[str]:
        """Return warnings about what was read, and about what was not."""
        places = (self._model, self._in_model, _MODEL_KEYS), (self._test, self._in_test, _TEST_KEYS)
        for fields, where, known in places:
            for key in sorted(fields.keys() - {*known, "command", "command_args", "input"}):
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
            checked(value, str, f"{where}.{key}")
        return None if value is None else self.scope.text(as_text(value), f"{where}.{key}")

    def _number(self, key: str) -> float | None:
        """Read a field as its placeholder gives it, so that the two never differ."""
        holders = self._options.placeholders, self._test, self._model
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
        names = checked(self._test.get("statistics", list(STATISTICS)), list, where)
        for name in names:
            if not is_statistic(checked(name, str, where)):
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
        arguments = checked(self._test.get("platform_args", {}), dict, where)
        self._warnings += [f"{where}: `{x}` is ignored." for x in arguments if x != "taskset"]
        mask = self._text(arguments, "taskset", where)
        if mask and not re.fullmatch(r"[0-9a-fA-F]+", mask):
            raise EarbenchError(f"{where}.taskset: {mask!r} is not a mask of cores, such as f0.")
        return mask

    def _stage(
        self, fields: Mapping[str, Any], key: str, where: str, late: Collection[str]
    ) -> tuple[Command, ...]:
        if not fields.get(key):
            return ()
        where = f"{where}.{key}"
        stage = checked(fields[key], dict, where)
        self._warnings += [
            f"{where}: `{x}` is ignored." for x in stage if x not in ("commands", "command")
        ]
        return tuple(recognise(words, at) for at, words in self._commands(stage, where, late))

    def _main_commands(self, late: Collection[str]) -> tuple[Words, ...]:
        test, where = self._test, self._in_test
        if "arguments" in test and not test.keys() & {"commands", "command"}:
            text = checked(test["arguments"], str, f"{where}.arguments")
            test = {"command": text if "{program}" in text else f"{{program}} {text}"}
        commands = []
        for place, words in self._commands(test, where, late):
            if recognise(words, place).step:
                raise EarbenchError(f"{place}: move this step to a preprocess or postprocess.")
            if (more := self._model.get("command_args")) and mark(PROGRAM) in words:
                place = f"{self._in_model}.command_args"
                words += self.scope.words(checked(more, str, place), place, late)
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
        texts = [texts] if isinstance(texts, str) else checked(texts, list, f"{where}.commands")
        for position, text in enumerate(texts):
            place = f"{where}.commands[{position}]"
            words = self.scope.words(checked(text, str, place), place, late)
            if found := _SHELL_WORDS.intersection(words, text.split()):
                self._warnings.append(
                    f"{place}: commands run without a shell, so {min(found)} is a plain argument. "
                    "For a shell, write sh -c '...'."
                )
            yield place, words
