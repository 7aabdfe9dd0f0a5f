"""From a `tools` entry to a tool, as one suite configures it."""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from earbench.errors import EarbenchError, suggest
from earbench.formats import COLUMN_FIELDS, find_annotation_files
from earbench.plugins import load_plugin
from earbench.suite.document import Map, Place, typed
from earbench.suite.globs import find_files, is_glob, local_path
from earbench.suite.schema import ToolSection
from earbench.tools.command import Command
from earbench.tools.program import Program
from earbench.tools.reading import Reader
from earbench.tools.saved import SavedResults
from earbench.tools.supervision import DEFAULT_OUTPUT_MB, Allowance
from earbench.tools.tool import Tool

if TYPE_CHECKING:
    from regex import Pattern

_RUNNING = ("config", "depends", "timeout", "max_output_mb", "label")
# Each kind of tool, with the other keys that it takes.
_KINDS = {
    "executable": (
        *_RUNNING, "command", "result_stream", "result_pattern", "result_regex", "version_pattern",
        "per", "batch_size", "columns",
    ),
    "python": (*_RUNNING, "sample_rate", "mono", "columns"),
    "results": ("result_regex", "columns", "label"),
    "builtin": (*_RUNNING, "references"),
}  # fmt: skip


def build_tool(
    name: str, section: ToolSection, overrides: Mapping[str, Any], recordings: Sequence[Path]
) -> Tool:
    """Make a tool. `overrides` is its entry in the suite's `tool_configs`."""
    kind = _kind(name, section)
    place, folder = section.place, section.place.path.parent
    config = {**section.config, **overrides}
    for field in section.columns:
        if field.casefold() not in COLUMN_FIELDS:
            raise place.error("columns", f"no field is {field!r}. {suggest(field, COLUMN_FIELDS)}")
    reader = Reader(section.columns, _regex(section, "result_regex"), section.label)
    if kind == "results":
        with place.blaming("results"):
            return SavedResults.load(name, _result_files(section), reader, recordings)
    allowance = Allowance(section.timeout, section.max_output_mb or DEFAULT_OUTPUT_MB)
    with place.blaming("depends"):
        depends = _existing(section.depends, folder)
    if kind == "executable":
        return Program(
            name,
            _command(section, config),
            folder,
            reader,
            allowance,
            section.result_stream or (None if section.result_pattern else "stdout"),
            section.result_pattern or None,
            _regex(section, "version_pattern"),
            per_folder=section.per == "folder",
            batch_size=section.batch_size if section.per == "folder" else 1,
            depends=depends,
        )
    from earbench.tools.python import PythonTool

    with place.blaming("references"):
        references = _existing(section.references, folder, audio=True)
    if kind == "builtin":
        entry, settings = str(section.builtin), _builtin_settings(section, config, overrides)
    else:
        entry, settings = _entry(section), typed(config)
    return PythonTool(
        name, entry, folder, settings, reader, allowance, section.sample_rate, section.mono,
        depends, references,
    )  # fmt: skip


def _kind(name: str, section: ToolSection) -> str:
    kinds = section.given(*_KINDS)
    if len(kinds) != 1:
        key = kinds[1] if kinds else name
        raise section.place.error(key, f"a tool needs exactly one of {', '.join(_KINDS)}.")
    for key in sorted(section.model_fields_set - {"place", *kinds, *_KINDS[kinds[0]]}):
        owners = " or ".join(f"`{kind}`" for kind, keys in _KINDS.items() if key in keys)
        raise section.place.error(key, f"this goes with {owners}, not with `{kinds[0]}`.")
    return kinds[0]


def _command(section: ToolSection, config: Mapping[str, Any]) -> Command:
    place, arguments = section.place, section.command or ""
    words = arguments if isinstance(arguments, list) else [arguments]
    if not all(isinstance(word, str) for word in words):
        raise place.error("command", "expected text. Text that starts with { needs quotes.")
    for key, value in config.items():
        if isinstance(value, list | dict):
            raise place.error("command", f"the placeholder {key!r} must be given as text.")
    values = {key: str(value or "") for key, value in config.items()}
    if not section.executable:
        raise place.error("executable", "this is empty.")
    with place.blaming("executable"):
        Command.parse(section.executable, "", values)
    with place.blaming("command"):
        return Command.parse(section.executable, arguments, values)


def _regex(section: ToolSection, key: str) -> "Pattern[str] | None":
    if not (text := getattr(section, key)):
        return None
    from earbench.regexes import compile_regex

    with section.place.blaming(key):
        pattern = compile_regex(text)
        if key == "version_pattern" and pattern.groups != 1:
            raise EarbenchError(f"this needs exactly one (group), not {pattern.groups}.")
        if key == "result_regex" and not pattern.groupindex:
            raise EarbenchError(r"this needs named groups, such as (?P<start>[\d.]+).")
    return pattern


def _result_files(section: ToolSection) -> list[Path]:
    folder = section.place.path.parent
    paths = _existing([str(section.results)], folder)
    if not paths[0].is_dir():
        return list(paths)
    if files := find_annotation_files(paths[0]):
        return files
    raise EarbenchError(f"{paths[0]} holds no result files. To read other endings, use a glob.")


def _existing(texts: list[str], folder: Path, *, audio: bool = False) -> tuple[Path, ...]:
    paths: list[Path] = []
    for text in texts:
        if is_glob(text, folder):
            paths += find_files(text, folder, audio=audio)
        elif not (path := local_path(text, folder)).exists():
            raise EarbenchError(f"{path} does not exist.")
        else:
            paths += find_files("**", path, audio=True) if audio and path.is_dir() else [path]
    return tuple(dict.fromkeys(paths))


def _entry(section: ToolSection) -> str:
    source, _, attribute = str(section.python).rpartition(":")
    if not source or not all(part.isidentifier() for part in attribute.split(".")):
        raise section.place.error("python", "write file.py:function or module:function.")
    if source.endswith(".py"):
        with section.place.blaming("python"):
            _existing([source], section.place.path.parent)
    return f"{source.replace(chr(92), '/')}:{attribute}"


def _builtin_settings(
    section: ToolSection, config: Mapping[str, Any], overrides: Mapping[str, Any]
) -> dict[str, Any]:
    """Check a built-in's settings against its keyword arguments."""
    with section.place.blaming("builtin"):
        plugin = load_plugin("tools", str(section.builtin))
    if hasattr(plugin, "store") != bool(section.references):
        needs = "needs" if hasattr(plugin, "store") else "takes no"
        raise section.place.error("builtin", f"{section.builtin} {needs} `references`.")
    parameters = inspect.signature(plugin.detect).parameters.values()
    known = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY and p.name != "index"]
    hints = get_type_hints(plugin.detect)
    settings = {}
    for key, value in config.items():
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
    return settings


def _place_of(key: str, overrides: Mapping[str, Any], section: ToolSection) -> Place:
    written = overrides if key in overrides else section.config
    return written.place if isinstance(written, Map) else section.place
