"""The keys that a suite file may have, whatever its tools return.

A task adds keys of its own in subclasses of these. `suite.schema` joins them all.
"""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, WithJsonSchema, field_validator

from earbench.entries.forms import Checksum, Setting, Settings, Text, Texts, Tolerance
from earbench.entries.presets import DETECTORS
from earbench.entries.section import Section, key, mistake, placed
from earbench.errors import suggest
from earbench.formats.yaml_files import Items, Map

_Words = Annotated[Any, WithJsonSchema({"type": ["string", "array"]})]
_Preset = Literal[
    "listener", "olaf", "audfprint", "panako", "panako-olaf", "birdnet", "batdetect2", "silero"
]


class ToolSection(Section):
    """A system under test. Give one of executable, python, results, builtin, query and preset."""

    executable: Text | None = key("A program, started without a shell.")
    python: Text | None = key("file.py:function or module:function.")
    model: Text | None = key("file.py:name, module:name, or a TorchScript, ONNX or VST3 file.")
    results: Text | None = key("A file, folder or glob of results that were made elsewhere.")
    builtin: Text | None = key("A tool that earbench or a plug-in provides, such as energy.")
    preset: _Preset | None = key("An identifier or a detector that earbench can drive.")
    store: _Words = key("An identifier's command that adds {source} or {sources} to {index}.")
    query: _Words = key("An identifier's command that prints the matches of {source}, best first.")
    delete: _Words = key("An identifier's command that forgets {source} or {sources}.")
    clear: _Words = key("An identifier's command that empties {index}.")
    formats: Texts = key("The endings that an identifier can store. Others are made WAV.", [])
    command: _Words = key(
        "Arguments, with {source}, {output}, {TempDir}, {ConfigDir} and your own placeholders."
    )
    result_stream: Literal["stdout", "stderr"] | None = key("Where the program prints results.")
    result_pattern: Text | None = key("The names of result files under {output}, such as *.csv.")
    version_pattern: Text | None = key("A regex whose one group is the program's version.")
    per: Literal["file", "folder"] = key("With folder, {source} holds many recordings.", "file")
    batch_size: int = key("The most recordings in one folder.", 1000, ge=1)
    config: Settings = key("Placeholders, or keyword arguments for Python.", {})
    sweep: dict[str, list[Setting]] = key("Test it with each of these values in its config.", {})
    env: Settings = key('Environment variables for the tool, such as API_KEY: "{env:MY_KEY}".', {})
    sample_rate: int | None = key("Resample for a Python tool.", ge=1, le=10_000_000)
    mono: bool = key("If false, a Python tool or a model gets (frames, channels).", True)
    references: Texts = key("The recordings that an identifier stores.", [])
    returns: Text | None = key(
        "What it returns: events, audio, text, speakers, or a plug-in's task."
    )
    device: Text = key("Where a model runs, such as cpu or cuda.", "cpu")
    block_size: int | None = key("Feed a model this many samples at a time.", ge=1)
    build: Text | None = key("A shell command that makes the tool, run in the suite's folder.")
    depends: Texts = key("More files, folders or globs that the outputs depend on.", [])
    deploy: Texts = key("Files, folders or globs that a program needs on a remote target.", [])
    timeout: float | None = key("Seconds per recording. Default: 60 plus twice its length.", gt=0)
    load_timeout: float | None = key("Seconds to load. Default: 600; none for a program.", gt=0)
    max_output_mb: float | None = key("Output beyond this is a flood. Default: 100.", gt=0, le=1e6)

    @classmethod
    def expand(cls, written: Any) -> Any:
        """A detector's preset stands for its keys."""
        name = written.get("preset") if isinstance(written, Map) else None
        if not isinstance(name, str) or name not in DETECTORS:
            return written
        preset, config = DETECTORS[name], written.get("config") or {}
        keys = preset | {key: value for key, value in written.items() if key != "preset"}
        if "config" in preset and isinstance(config, dict):
            for setting in config.keys() - preset["config"].keys():
                if "command" not in written:
                    raise mistake(
                        f"{name} has no {setting!r}. {suggest(setting, preset['config'])}",
                        key="config",
                    )
            keys["config"] = preset["config"] | config
        return placed(keys, written.place)


class TestSection(Section):
    """One recording, or one for each match of a glob."""

    __test__ = False
    other_spellings: ClassVar[Mapping[str, str]] = {"sha256": "checksum", "md5": "checksum"}

    name: Text | None = key("Shown in results.")
    file: Text | None = key("A path or glob, relative to this file.")
    uri: Text | None = key("Downloaded once, and used if there is no file.")
    checksum: Checksum | None = key("The digest of the download, as sha256:HEX.")


class IncludeSection(Section):
    """Tests from common groups, other suite files or annotation files."""

    short_form: ClassVar[Mapping[str, Any]] = {"type": "string"}

    from_: Text = Field(alias="from", description="common_tests, or a path or glob of files.")
    filter: Text | None = key("A glob over the names of groups and suites.")
    audio: Text | None = key("A folder or glob of the recordings, if not beside their labels.")
    columns: dict[str, Text] = key("Field: column name, for columns that are not recognised.", {})


class SuiteSection(Section):
    """Tests that every tool takes."""

    other_spellings: ClassVar[Mapping[str, str]] = {"include_cases": "include_tests"}
    short_form: ClassVar[Mapping[str, Any]] = {"type": "array"}

    name: Text | None = key("Shown in results. Default: the suite's key.")
    tests: list[TestSection] = key("The suite's own tests.", [])
    include_tests: list[IncludeSection] = key(
        "More tests, from groups, other suite files or annotation files.", []
    )
    tool_configs: dict[str, Settings | None] = key("Tool: its config in this suite.", {})
    tolerance: Tolerance | None = key("What bare times and frequencies allow either way.")
    epsilon: float | None = key("The value of ε. Default: 0.001.", gt=0)
    conditions: Texts = key("Also run under these, such as noise:snr_db=20,10,0.", [])
    by: Texts = key(
        "Also give figures for each folder, date, month, hour or column of metadata.", []
    )
    metadata: Text | None = key("A table of what is known of each recording: `file`, and others.")
    require: Annotated[Any, WithJsonSchema({"type": ["object", "array"]})] = key(
        'Measurements that must hold, such as f1: ">0.8".'
    )

    @classmethod
    def expand(cls, written: Any) -> Any:
        """A plain list is a suite's tests."""
        return placed({"tests": written}, written.place) if isinstance(written, Items) else written

    @field_validator("include_tests", mode="before")
    @classmethod
    def _expand_bare_includes(cls, written: Any) -> Any:
        """A bare name or glob stands for `from: it`."""
        if not isinstance(written, Items):
            return written
        return [
            placed({"from": item}, written.place.of_item(number)) if isinstance(item, str) else item
            for number, item in enumerate(written)
        ]
