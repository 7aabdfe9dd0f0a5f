"""From a `tools` entry to a tool, as one suite configures it."""

import inspect
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from earbench.entries.globs import find_files, is_glob, local_path
from earbench.errors import EarbenchError, suggest
from earbench.formats import COLUMN_FIELDS, find_annotation_files
from earbench.formats.corpus.folders import passed_over
from earbench.formats.yaml_files import Map, Place, typed
from earbench.suite.schema import ToolSection
from earbench.support.plugins import load_plugin
from earbench.support.secrets import Settings, as_written
from earbench.tasks.detection.results import Reader
from earbench.tasks.detection.saved import SavedResults
from earbench.tools.identifiers.references import References
from earbench.tools.programs.command import BUILT_IN, OF_IDENTIFIERS, Command
from earbench.tools.programs.program import Program
from earbench.tools.supervision import DEFAULT_OUTPUT_MB, Allowance
from earbench.tools.tool import Identifier, Tool

if TYPE_CHECKING:
    from regex import Pattern

_LIMITS = ("timeout", "load_timeout", "max_output_mb")
_RUNNING = ("config", "env", "depends", *_LIMITS, "label")
_READING = ("result_stream", "result_pattern", "result_regex", "version_pattern", "columns")
_OUTPUT = ("returns", "patterns", "threshold")
_PROGRAMS = ("batch_size", "deploy")
_STEPS = ("store", "query", "delete", "clear")
# Each kind of tool, with the other keys that it takes.
_KINDS = {
    "executable": (*_RUNNING, *_READING, "command", "per", *_PROGRAMS, *_OUTPUT),
    "python": (*_RUNNING, "sample_rate", "mono", "columns", *_OUTPUT),
    "model": (*_RUNNING, "sample_rate", "device", "block_size"),
    "results": ("result_regex", "columns", "label", *_OUTPUT),
    "builtin": (*_RUNNING, "references", "patterns", "threshold"),
    "query": (*_RUNNING, *_READING, *_STEPS, "executable", "references", "formats", *_PROGRAMS),
    "preset": ("executable", "env", "references", "depends", *_LIMITS, *_PROGRAMS),
}
_IDENTIFIER_SLOTS = (*BUILT_IN, *OF_IDENTIFIERS)
_QUERIES_AT_ONCE = 200


def build_tool(
    name: str, section: ToolSection, overrides: Mapping[str, Any], recordings: Sequence[Path]
) -> Tool:
    """Make a tool. `overrides` is its entry in the suite's `tool_configs`."""
    kind = kind_of(name, section)
    place, folder = section.place, section.place.path.parent
    config = {**section.config, **overrides}
    if is_identifier(section):
        if section.patterns:
            raise place.error("patterns", "an identifier's matches cannot be turned into songs.")
        if not section.references:
            raise place.error(kind, "in a suite, an identifier needs `references`.")
        with place.blaming("references"):
            references = References(existing_paths(section.references, folder, audio=True), folder)
        return build_identifier(name, section, overrides).with_references(references)
    if kind == "results":
        reader = _reader(section)
        with place.blaming("results"):
            paths, written = _result_files(section), str(section.results)
            is_one_file = not is_glob(written, folder) and local_path(written, folder).is_file()
            is_folder = not is_glob(written, folder) and not is_one_file
            unread = passed_over(local_path(written, folder)) if is_folder else None
            return SavedResults.load(
                name, paths, reader, recordings, is_one_file=is_one_file, passed_over=unread
            )
    if kind == "executable":
        command = _command(section, "command", config)
        return _program(name, section, command, per_folder=section.per == "folder")
    from earbench.tools.python.tool import PythonTool

    if section.references:
        raise place.error("builtin", f"{section.builtin} takes no `references`.")
    if kind == "builtin":
        entry, settings = str(section.builtin), _builtin_settings(section, config, overrides)
    else:
        entry, settings = python_entry(section), settings_of(section, config)
    return PythonTool(
        name, entry, folder, settings, _reader(section), allowance_of(section), section.sample_rate,
        section.mono, depends_of(section), variables=variables_of(section),
    )  # fmt: skip


def is_identifier(section: ToolSection) -> bool:
    """Whether a tool stores references."""
    if section.builtin is None:
        return bool(section.given("preset", *_STEPS))
    with section.place.blaming("builtin"):
        return hasattr(load_plugin("tools", section.builtin), "store")


def build_identifier(
    name: str, section: ToolSection, overrides: Mapping[str, Any] | None = None
) -> Identifier:
    """Make an identifier that has no references yet."""
    kind, config = kind_of(name, section), {**section.config, **(overrides or {})}
    if kind == "builtin":
        from earbench.tools.python.tool import BuiltinIdentifier

        settings = _builtin_settings(section, config, overrides or {})
        return BuiltinIdentifier(
            name, str(section.builtin), section.place.path.parent, settings, _reader(section),
            allowance_of(section), depends=depends_of(section), variables=variables_of(section),
        )  # fmt: skip
    from earbench.tools.identifiers.presets import PRESETS
    from earbench.tools.identifiers.program import ProgramIdentifier

    settings_files: Mapping[str, str] = {}
    if section.preset:
        preset = PRESETS[section.preset]
        installed = next(filter(shutil.which, preset.executables), preset.executables[0])
        with section.place.blaming("executable"):
            commands = {
                step: Command.parse(section.executable or installed, text, {}, _IDENTIFIER_SLOTS)
                for step, text in preset.commands.items()
            }
        given = {"result_regex": preset.result_regex, "formats": preset.formats}
        section, settings_files = section.model_copy(update=given), preset.settings_files
    else:
        if section.store is None:
            raise section.place.error("query", "an identifier needs a `store` command too.")
        commands = {step: _command(section, step, config) for step in section.given(*_STEPS)}
        for step, command in commands.items():
            if step != "clear" and command.uses("source") == command.uses("sources"):
                message = "this needs either {source}, for one file, or {sources}, for many."
                raise section.place.error(step, message)
    query = commands.pop("query")
    if not section.given("batch_size"):
        section = section.model_copy(update={"batch_size": _QUERIES_AT_ONCE})
    program = _program(name, section, query, per_folder=query.uses("sources"))
    formats = frozenset(f".{text.lstrip('*.').lower()}" for text in section.formats)
    return ProgramIdentifier(program, commands, formats=formats, settings_files=settings_files)


def kind_of(name: str, section: ToolSection) -> str:
    """Say which kind of tool an entry is, and refuse the keys of other kinds."""
    kinds = section.given(*_KINDS)
    if {"query", "preset"} & set(kinds):
        kinds = [kind for kind in kinds if kind != "executable"]
    elif steps := section.given(*_STEPS):
        raise section.place.error(steps[0], "an identifier needs a `query` command too.")
    if len(kinds) != 1:
        key = kinds[1] if kinds else name
        raise section.place.error(key, f"a tool needs exactly one of {', '.join(_KINDS)}.")
    for key in sorted(section.model_fields_set - {"place", *kinds, *_KINDS[kinds[0]]}):
        owners = " or ".join(f"`{kind}`" for kind, keys in _KINDS.items() if key in keys)
        raise section.place.error(key, f"this goes with {owners}, not with `{kinds[0]}`.")
    return kinds[0]


def _program(name: str, section: ToolSection, command: Command, *, per_folder: bool) -> Program:
    with section.place.blaming("deploy"):
        deploy = existing_paths(section.deploy, section.place.path.parent)
    return Program(
        name,
        command,
        section.place.path.parent,
        _reader(section),
        allowance_of(section),
        section.result_stream or (None if section.result_pattern else "stdout"),
        section.result_pattern or None,
        _regex(section, "version_pattern"),
        per_folder=per_folder,
        batch_size=section.batch_size if per_folder else 1,
        depends=depends_of(section),
        deploy=deploy,
        variables=variables_of(section),
    )


def _reader(section: ToolSection) -> Reader:
    for field in section.columns:
        if field.casefold() not in COLUMN_FIELDS:
            message = f"no field is {field!r}. {suggest(field, COLUMN_FIELDS)}"
            raise section.place.error("columns", message)
    return Reader(section.columns, _regex(section, "result_regex"), section.label)


def allowance_of(section: ToolSection) -> Allowance:
    """Return how long a tool may take, and how much it may write."""
    return Allowance(
        section.timeout, section.max_output_mb or DEFAULT_OUTPUT_MB, section.load_timeout
    )


def settings_of(section: ToolSection, config: Mapping[str, Any]) -> Settings:
    """Return the keyword arguments of a Python tool, with each `{env:NAME}` filled in."""
    with section.place.blaming("config"):
        return Settings.of(typed(config))


def variables_of(section: ToolSection) -> Settings:
    """Return what a tool's `env` adds to its environment."""
    written = {name: as_written(value) for name, value in section.env.items()}
    for name, value in written.items():
        if not (name.isascii() and name.isidentifier()):
            raise section.place.error("env", f"{name!r} is not a variable's name.")
        if isinstance(value, list | dict) or "\0" in str(value):
            raise section.place.error("env", f"the value of {name} must be plain text.")
    with section.place.blaming("env"):
        return Settings.of({name: str(value or "") for name, value in written.items()})


def depends_of(section: ToolSection) -> tuple[Path, ...]:
    """Return what a tool lists under `depends`."""
    with section.place.blaming("depends"):
        return existing_paths(section.depends, section.place.path.parent)


def _command(section: ToolSection, key: str, config: Mapping[str, Any]) -> Command:
    place, arguments = section.place, getattr(section, key) or ""
    config = {name: as_written(value) for name, value in config.items()}
    if isinstance(arguments, list):
        arguments = [as_written(word) for word in arguments]
    words = arguments if isinstance(arguments, list) else [arguments]
    if not all(isinstance(word, str) for word in words):
        raise place.error(key, "expected text. Text that starts with { needs quotes.")
    for name, value in config.items():
        if isinstance(value, list | dict):
            raise place.error(key, f"the placeholder {name!r} must be given as text.")
    values = {name: str(value or "") for name, value in config.items()}
    if section.executable is not None:
        if not section.executable:
            raise place.error("executable", "this is empty.")
        with place.blaming("executable"):
            Command.parse(section.executable, "", values)
    with place.blaming(key):
        slots = BUILT_IN if key == "command" else _IDENTIFIER_SLOTS
        return Command.parse(section.executable, arguments, values, slots)


def _regex(section: ToolSection, key: str) -> "Pattern[str] | None":
    if not (text := getattr(section, key)):
        return None
    from earbench.support.regexes import compile_regex

    with section.place.blaming(key):
        pattern = compile_regex(text)
        if key == "version_pattern" and pattern.groups != 1:
            raise EarbenchError(f"this needs exactly one (group), not {pattern.groups}.")
        if key == "result_regex" and not pattern.groupindex:
            raise EarbenchError(r"this needs named groups, such as (?P<start>[\d.]+).")
    return pattern


def _result_files(section: ToolSection) -> list[Path]:
    folder = section.place.path.parent
    paths = existing_paths([str(section.results)], folder)
    if not paths[0].is_dir():
        return list(paths)
    if files := find_annotation_files(paths[0]):
        return files
    raise EarbenchError(f"{paths[0]} holds no result files. To read other endings, use a glob.")


def existing_paths(texts: list[str], folder: Path, *, audio: bool = False) -> tuple[Path, ...]:
    """Expand paths and globs, which must name something. With `audio`, folders too."""
    paths: list[Path] = []
    for text in texts:
        if is_glob(text, folder):
            paths += find_files(text, folder, audio=audio)
        elif not (path := local_path(text, folder)).exists():
            raise EarbenchError(f"{path} does not exist.")
        else:
            paths += find_files("**", path, audio=True) if audio and path.is_dir() else [path]
    return tuple(dict.fromkeys(paths))


def python_entry(section: ToolSection, key: str = "python") -> str:
    """Check the `file.py:function` or `module:function` under a key."""
    source, _, attribute = str(getattr(section, key)).rpartition(":")
    if not source or not all(part.isidentifier() for part in attribute.split(".")):
        raise section.place.error(key, "write file.py:function or module:function.")
    if source.endswith(".py"):
        with section.place.blaming(key):
            existing_paths([source], section.place.path.parent)
    return f"{source.replace(chr(92), '/')}:{attribute}"


def _builtin_settings(
    section: ToolSection, config: Mapping[str, Any], overrides: Mapping[str, Any]
) -> Settings:
    """Check a built-in's settings against its keyword arguments."""
    with section.place.blaming("builtin"):
        plugin = load_plugin("tools", str(section.builtin))
    parameters = inspect.signature(plugin.detect).parameters.values()
    known = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY and p.name != "index"]
    hints = get_type_hints(plugin.detect)
    with section.place.blaming("config"):
        given = Settings.of(config)
    settings = {}
    for key, value in given.items():
        place = _place_of(key, overrides, section)
        if key not in known:
            raise place.error(key, f"{section.builtin} has no such setting. {suggest(key, known)}")
        try:
            adapter = TypeAdapter(hints.get(key, Any), config={"allow_inf_nan": False})
            settings[key] = adapter.validate_python(value if key in hints else typed(value))
        except ValidationError as error:
            raise place.error(key, f"{error.errors()[0]['msg']}.") from error
    if hasattr(plugin, "check"):
        with section.place.blaming("config"):
            plugin.check(**settings)
    return given.converted(settings)


def _place_of(key: str, overrides: Mapping[str, Any], section: ToolSection) -> Place:
    written = overrides if key in overrides else section.config
    return written.place if isinstance(written, Map) else section.place
