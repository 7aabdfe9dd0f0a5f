"""From a `tools` entry to a tool: a program, a Python function or a built-in.

The entry's task supplies the reader of the tool's output, and may wrap the tool in further steps.
"""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from earbench.audio import AUDIO_SUFFIXES
from earbench.entries.gates import Gate
from earbench.entries.sections import ToolSection
from earbench.errors import EarbenchError, suggest
from earbench.formats.yaml_files import Map, typed
from earbench.support.globs import find_files, is_glob, local_path
from earbench.support.plugins import load_plugin
from earbench.support.regexes import compile_regex
from earbench.support.secrets.variables import Settings, as_written
from earbench.tools.programs.command import BUILT_IN, Command
from earbench.tools.programs.program import Program
from earbench.tools.reading import Reader
from earbench.tools.supervision import DEFAULT_OUTPUT_MB, Allowance
from earbench.tools.tool import Tool

if TYPE_CHECKING:
    from regex import Pattern

_LIMITS = ("timeout", "load_timeout", "max_output_mb")
_RUNNING = ("config", "env", "depends", *_LIMITS)
_PROGRAMS = ("result_stream", "result_pattern", "version_pattern", "batch_size", "deploy")
IDENTIFIER_STEPS = ("store", "query", "delete", "clear")
# Each kind of tool, with the other common keys that it takes.
_KINDS = {
    "executable": (*_RUNNING, *_PROGRAMS, "command", "per"),
    "python": (*_RUNNING, "sample_rate", "mono"),
    "model": (*_RUNNING, "sample_rate", "mono", "device", "block_size"),
    "results": (),
    "builtin": (*_RUNNING, "references"),
    "query": (*_RUNNING, *_PROGRAMS, *IDENTIFIER_STEPS, "executable", "references", "formats"),
    "preset": ("executable", "env", "references", "depends", *_LIMITS, "batch_size", "deploy"),
}


@dataclass(frozen=True)
class ToolEntry:
    """A tool as one suite configures it, and what that suite will ask of it."""

    name: str
    # A `ToolSection` that also has the keys of every task.
    section: Any
    # Its entry in the suite's `tool_configs`.
    overrides: Mapping[str, Any]
    # Those of every suite in the file, or one suite might take the saved results of another.
    recordings: Sequence[Path] = ()
    gates: Sequence[Gate] = ()
    has_conditions: bool = False

    @property
    def kind(self) -> str:
        """Which key says what it is, such as "executable" or "python"."""
        return kind_of(self.name, self.section)

    @property
    def config(self) -> dict[str, Any]:
        """Its settings in this suite."""
        return {**self.section.config, **self.overrides}

    @property
    def folder(self) -> Path:
        """The folder that its paths are relative to."""
        return Path(self.section.place.path.parent)


def build_running_tool(entry: ToolEntry, reader: Reader, slots: Sequence[str] = BUILT_IN) -> Tool:
    """Make a program, a Python function or a built-in. `slots` are as in `read_command`."""
    section, kind = entry.section, entry.kind
    if kind == "executable":
        command = read_command(section, "command", entry.config, slots)
        return build_program(entry, command, reader, per_folder=section.per == "folder")
    if kind not in ("python", "builtin"):
        raise section.place.error("returns", f"a tool with `{kind}` cannot return this.")
    from earbench.tools.python.tool import PythonTool

    if section.references:
        raise section.place.error("builtin", f"{section.builtin} takes no `references`.")
    if kind == "builtin":
        code, settings = str(section.builtin), builtin_settings(entry)
    else:
        code, settings = python_entry(section), settings_of(section, entry.config)
    return PythonTool(
        entry.name,
        code,
        entry.folder,
        settings,
        reader,
        allowance_of(section),
        sample_rate=section.sample_rate,
        mono=section.mono,
        depends=depends_of(section),
        variables=variables_of(section),
    )


def kind_of(name: str, section: ToolSection) -> str:
    """Say which kind of tool an entry is, and refuse the keys of other kinds."""
    kinds = section.given(*_KINDS)
    if {"query", "preset"} & set(kinds):
        kinds = [kind for kind in kinds if kind != "executable"]
    elif steps := section.given(*IDENTIFIER_STEPS):
        raise section.place.error(steps[0], "an identifier needs a `query` command too.")
    if len(kinds) != 1:
        key = kinds[1] if kinds else name
        raise section.place.error(key, f"a tool needs exactly one of {', '.join(_KINDS)}.")
    common = section.model_fields_set & ToolSection.model_fields.keys()
    for key in sorted(common - {"place", "returns", "sweep", "build", *kinds}):
        require_kind(section, key, kinds[0], [x for x, keys in _KINDS.items() if key in keys])
    return kinds[0]


def require_kind(section: ToolSection, key: str, kind: str, allowed: Sequence[str]) -> None:
    """Refuse a key that belongs to other kinds of tool."""
    if kind not in allowed:
        owners = " or ".join(f"`{owner}`" for owner in allowed)
        raise section.place.error(key, f"this goes with {owners}, not with `{kind}`.")


def build_program(
    entry: ToolEntry, command: Command, reader: Reader, *, per_folder: bool
) -> Program:
    """Make the program that runs one of an entry's commands."""
    section = entry.section
    with section.place.blaming("deploy"):
        deploy = existing_paths(section.deploy, section.place.path.parent)
    return Program(
        entry.name,
        command,
        entry.folder,
        reader,
        allowance_of(section),
        section.result_stream or (None if section.result_pattern else "stdout"),
        section.result_pattern or None,
        read_regex(section, "version_pattern"),
        per_folder=per_folder,
        batch_size=section.batch_size if per_folder else 1,
        depends=depends_of(section),
        deploy=deploy,
        variables=variables_of(section),
    )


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


def read_command(
    section: ToolSection, key: str, config: Mapping[str, Any], slots: Sequence[str]
) -> Command:
    """Read the command line under a key. `slots` are the placeholders that earbench fills."""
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
        return Command.parse(section.executable, arguments, values, slots)


def read_regex(section: ToolSection, key: str) -> "Pattern[str] | None":
    """Compile the regular expression under a key, if there is one."""
    if not (text := getattr(section, key)):
        return None
    with section.place.blaming(key):
        pattern = compile_regex(text)
        if key == "version_pattern" and pattern.groups != 1:
            raise EarbenchError(f"this needs exactly one (group), not {pattern.groups}.")
    return pattern


def existing_paths(texts: list[str], folder: Path, *, audio: bool = False) -> tuple[Path, ...]:
    """Expand paths and globs, which must name something. With `audio`, folders too."""
    paths: list[Path] = []
    for text in texts:
        if is_glob(text, folder):
            paths += find_files(text, folder, audio=AUDIO_SUFFIXES if audio else ())
        elif not (path := local_path(text, folder)).exists():
            raise EarbenchError(f"{path} does not exist.")
        elif audio and path.is_dir():
            paths += find_files("**", path, audio=AUDIO_SUFFIXES)
        else:
            paths.append(path)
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


def builtin_settings(entry: ToolEntry) -> Settings:
    """Check a built-in's settings against its keyword arguments."""
    section = entry.section
    with section.place.blaming("builtin"):
        plugin = load_plugin("tools", str(section.builtin))
    parameters = inspect.signature(plugin.detect).parameters.values()
    known = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY and p.name != "index"]
    hints = get_type_hints(plugin.detect)
    with section.place.blaming("config"):
        given = Settings.of(entry.config)
    settings = {}
    for key, value in given.items():
        written = entry.overrides if key in entry.overrides else section.config
        place = written.place if isinstance(written, Map) else section.place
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
