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
    """A system under test.

    Give exactly one of `executable`, `python`, `model`, `results`, `builtin`, `preset` and `query`.
    Saved `results` do not run, so they take none of the keys that say how a tool is run.
    """

    executable: Text | None = key(
        "A program. Give a path from the suite's folder, or a name that is looked for on PATH, "
        "then beside the suite, then beside earbench's Python."
    )
    python: Text | None = key(
        "A Python function, written as file.py:function or package.module:function."
    )
    model: Text | None = key(
        "A synthesizer or an effect, as `earbench render` takes it: file.py:name, module:name, "
        "or a TorchScript, ONNX or VST3 file. It lives in a child process. It is reset for "
        "each recording, and seeded with `--seed`."
    )
    results: Text | None = key(
        "A file, folder or glob of results that were made elsewhere. They are joined to "
        "recordings by name, unless there is just one of each. A recording without results "
        "counts as having no events, with a warning."
    )
    builtin: Text | None = key(
        "A tool that earbench or a plug-in provides. `fingerprint` is earbench's identifier. "
        "`energy` is a baseline detector that finds sound in a band, and streams recordings of "
        "any length in constant memory. Its `config` takes:\n\n"
        "- `low` and `high`: the band, in hertz. The default is every frequency.\n"
        "- `threshold_db`: how far the band's power must rise above the background. The "
        "default is 10.\n"
        "- `max_gap`: sounds this many seconds apart are joined. The default is 16 steps of "
        "the analysis. A step is about 6 ms, and less above 48 kHz.\n"
        "- `min_duration`: shorter sounds are then dropped. The default is 6 steps.\n"
        "- `label`: the label of every event. There is none by default.\n\n"
        "The background is the 20th percentile of the band's power over the last one or two "
        "minutes, so a sound that never pauses is not detected. An event's `low` and `high` "
        "enclose what is within 20 dB of its strongest frequency. Its score is d / (d + 20), "
        "where d is its peak in dB over the background."
    )
    preset: _Preset | None = key(
        "A third-party tool that earbench knows how to run. You install it yourself. `config` "
        "changes a detector's settings, and any other key replaces the preset's own. Each "
        "detector gave the same detections as the stated version of its package, run by hand.\n\n"
        "- `birdnet`: birdnet-analyzer 2.4.0, on PATH. Its settings are `min_confidence` (0.1) "
        "and `overlap` (0), and `latitude`, `longitude` and `week` (1 to 48), which narrow "
        "the list of species. Its model is for non-commercial use only.\n"
        "- `batdetect2`: batdetect2 1.3.1, on PATH. Its settings are `min_confidence` (0.3) "
        "and `expansion` (1). It needs mono WAV files of under about 30 s. Its model is for "
        "non-commercial use only.\n"
        "- `silero`: silero-vad 6.3, installed beside earbench. Its settings are those of "
        "`get_speech_timestamps`. A stretch's score is its mean probability.\n\n"
        "The others are identifiers. `listener` is earbench's own, and is built from C. The "
        "rest need ffmpeg, and are looked for on PATH or at `executable`.\n\n"
        "- `olaf`: checked at commit e5d89fb. It starts once for each file.\n"
        "- `audfprint`: checked at commit cb03ba9. It needs an executable called audfprint or "
        "audfprint.py, and takes many files in one start. With its default settings, positions "
        "wrap after 380 s.\n"
        "- `panako`: Panako 2.1 with STRATEGY=PANAKO, which follows changes of speed and "
        "pitch. It takes many files in one start. By default a match must last 3 s and a "
        "query's last 2 s go unused, so queries of 5 s or less fail. With its launcher's "
        "-Xmx256m it runs out of memory on a track of half an hour, and hangs.\n"
        "- `panako-olaf`: Panako's version of Olaf, which Olaf's own comparison times. "
        "OLAF_FREQ_MAX_FILTER_SIZE is set to the built-in 20, because Panako crashes with the "
        "103 in the file that it installs.\n\n"
        "Both presets of Panako keep your config.properties, except for the storage, its "
        "folders and the cached prints, which are off. References reach Panako as links named "
        "1.mp3, 2.ogg and so on, because it misreads some names. A file that it prints nothing "
        "about is an error. It has no `delete`."
    )
    store: _Words = key(
        "The command with which an identifier adds {source} or {sources} to {index}. An "
        "identifier's commands are arguments of `executable`; without that key, each starts "
        "with its own program. {index} is a private folder, which is also the working folder "
        "and is removed after the run. With {source} the command starts once for each file, "
        "and {sources} is many files, a word each."
    )
    query: _Words = key(
        "The command with which an identifier prints the matches of {source} or {sources}, "
        "best first. They are read like any program's results, and with {sources} they need a "
        "`file` column. A match's label is the path that was stored or, if that is unique, the "
        "file's name with or without its ending. A row without a label is no match. A "
        "`reference_start` column says where in the reference the match begins. For a program "
        "that prints only names, write `result_regex: '(?P<label>.+)'`."
    )
    delete: _Words = key(
        "The command with which an identifier forgets {source} or {sources}. Only `earbench "
        "scale --leaks` uses it."
    )
    clear: _Words = key(
        "The command that empties an identifier's index. It is optional, since every index "
        "starts as an empty folder. If it names {index}, it runs before and after. Otherwise "
        "it runs only at the end, and only if the tool was seen to store in the private "
        "folder; if nothing was stored there, a warning says so."
    )
    formats: Texts = key(
        "The file endings that an identifier can store, such as [wav, mp3]. Other references "
        "reach it as temporary WAV files, and so do Ogg files that FFmpeg refuses.",
        [],
    )
    command: _Words = key(
        "A program's arguments: a list, or text that is cut into words as a shell would cut "
        "it. No shell runs. These placeholders are filled in afterwards, whatever the case of "
        "their names:\n\n"
        "- {source}: the recording's absolute path.\n"
        "- {output} and {TempDir}: the program's working folder, which is private and empty at "
        "each start.\n"
        "- {ConfigDir}: the suite's folder.\n"
        "- {name}: an entry of `config` or `tool_configs`, as one word. It may use the "
        "placeholders above.\n"
        "- {name:unquoted}: the same, cut into words.\n"
        "- {env:NAME}: an environment variable, whose value is never recorded.\n"
        "- {{ and }}: literal braces.\n\n"
        "With your own placeholders filled in, a command may have 131,072 characters."
    )
    result_stream: Literal["stdout", "stderr"] | None = key(
        "The stream on which a program prints its results. Without `result_pattern`, the "
        "default is stdout."
    )
    result_pattern: Text | None = key(
        "The names of a program's result files, such as `*.csv`. They match in any case and at "
        "any depth under {output}, and several files are joined. If none matches, that means "
        "no events, with a warning; but it is an error if another file there holds events. A "
        "tool that returns audio must write exactly one for each recording."
    )
    version_pattern: Text | None = key(
        "A regular expression with one group, which finds a program's version in its stdout or "
        "else its stderr. The run records what it finds."
    )
    per: Literal["file", "folder"] = key(
        "With `folder`, a program that starts slowly is started once for many recordings, and "
        "{source} is a folder of links to them. It must name each result file after its "
        "recording, or give a column of file names. Recordings keep their names, except that a "
        "second one of the same name gets a number in front. Each recording is charged a "
        "share of the time in proportion to its length.\n\n"
        "If the program fails, the batch is halved until the recordings at fault stand alone. "
        "If the first half fails too, one recording of each file type, sample rate and number "
        "of channels is tried alone. If those and a WAV file of noise all fail in the same "
        "way, the worker concludes that the program cannot start. That usually takes four "
        "starts. A batch is also given up when eight recordings have failed alone and none has "
        "worked.",
        "file",
    )
    batch_size: int = key(
        "The most recordings in one start of a program with `per: folder`. For an identifier's "
        "`query` with {sources}, the default is 200.",
        1000,
        ge=1,
    )
    config: Settings = key(
        "The tool's settings: placeholders for a program, and keyword arguments for a Python "
        "function, a model or a built-in. A suite's `tool_configs` replaces entries.",
        {},
    )
    sweep: dict[str, list[Setting]] = key(
        "Values to try in `config`, such as {kbps: [6, 12, 24]}. Each value makes a tool with "
        "a name like `opus (kbps=6)`, and the report draws a curve through them. Several "
        "settings give every combination, up to 1,000, with the first setting as the curve's "
        "axis. `--tool opus` and a requirement on `opus` mean all of them.",
        {},
    )
    env: Settings = key(
        'Environment variables to add for the tool, such as API_KEY: "{env:MY_KEY}".', {}
    )
    sample_rate: int | None = key(
        "The rate to which audio is resampled for a Python function or a model. The default is "
        "the recording's own.",
        ge=1,
        le=10_000_000,
    )
    mono: bool = key(
        "If false, a Python function or a model gets every channel, shaped (frames, channels).",
        True,
    )
    references: Texts = key(
        "The files, folders or globs that an identifier stores, once, before the suite runs. "
        "`earbench robustness` and `earbench scale` ignore this key.",
        [],
    )
    returns: Text | None = key(
        "What the tool returns: events, audio, text, speakers, or the name of a plug-in's "
        "task. The default is events. It is audio for a `model`, and if `result_pattern` or "
        "`results` has the ending of a sound file."
    )
    device: Text = key("Where a model runs, such as cpu or cuda.", "cpu")
    block_size: int | None = key("Gives a model this many samples at a time.", ge=1)
    build: Text | None = key(
        "A shell command that makes the tool, such as `make`. It runs on this machine, in the "
        "suite's folder and with the tool's `env`, before any command uses the tool. It may "
        "take an hour."
    )
    depends: Texts = key(
        "Files, folders or globs that the tool's outputs depend on, beyond those that earbench "
        "finds by itself.",
        [],
    )
    deploy: Texts = key(
        "Files, folders or globs to send to a device with a program. They count as `depends` too.",
        [],
    )
    timeout: float | None = key(
        "The seconds that a tool may take for one recording. The default is 60 plus twice the "
        "recording's length.",
        gt=0,
    )
    load_timeout: float | None = key(
        "The seconds that a Python tool or a model may take to load. The default is 600, or a "
        "recording's limit if that is longer. For a program there is no default, and the value "
        "is added to the limit of each start.",
        gt=0,
    )
    max_output_mb: float | None = key(
        "A case is an error if the tool writes more megabytes than this to a stream or to "
        "result files, or 20 times as many in a program's folder. The default is 100.",
        gt=0,
        le=1e6,
    )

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

    name: Text | None = key(
        "The name in results. A glob's matches get #1, #2 and so on after it. A test without a "
        "name is called by its position."
    )
    file: Text | None = key(
        "The recording: a path or a glob, from the folder of the file that it is written in. "
        "Backslashes work too. Missing, empty or corrupt audio is an error of its own case, "
        "and the other cases run.\n\n"
        "- `*` matches any characters within a name, and `?` matches one. Case is ignored, and "
        "hidden files are skipped.\n"
        "- `**` matches any depth of folders. A folder that is reached by several links counts "
        "once.\n"
        "- `a|b` matches either pattern.\n"
        "- `!b` leaves out what b matches. On its own it means `**|!b`. Write `[!]` for a "
        "literal `!`.\n\n"
        "A name that exists is taken as it is, whatever characters it has. A pattern that ends "
        "in `*` matches only recordings. A glob that matches nothing is a mistake."
    )
    uri: Text | None = key(
        "An HTTP or HTTPS address, which is used if there is no `file`. It is downloaded into "
        ".earbench/downloads. Without a `checksum`, each run asks the server whether it has "
        "changed, and uses the copy if there is no answer."
    )
    checksum: Checksum | None = key(
        "The digest of the download, as sha256:HEX. md5, sha1 and sha512 work too."
    )


class IncludeSection(Section):
    """Tests from common groups, other suite files or annotation files."""

    short_form: ClassVar[Mapping[str, Any]] = {"type": "string"}

    from_: Text = Field(
        alias="from",
        description="Where the tests come from. What is included twice counts once. "
        "Includes may be 32 deep, and a cycle is a mistake.\n\n"
        "- `common_tests`: this file's groups whose names match `filter`. A group's own name "
        "works too.\n"
        "- A path or glob of .yml or .yaml files: the tests of their suites and groups that "
        "match `filter`, with their `tolerance` but without their tools, aliases or scoring.\n"
        "- Other files, or a folder: annotation files, which give one test for each recording "
        "that they mention.",
    )
    filter: Text | None = key("A glob that chooses groups and suites by name.")
    audio: Text | None = key(
        "A file, folder or glob of the recordings that the annotation files describe. By "
        "default they are looked for by name, beside each table and then anywhere under the "
        "suite's folder. One table and one recording are paired whatever their names."
    )
    columns: dict[str, Text] = key(
        "A map from each field, such as `start`, to the name of its column, for columns that "
        "are not recognised.",
        {},
    )


class SuiteSection(Section):
    """Tests that every tool takes. A suite may also be written as just a list of tests."""

    other_spellings: ClassVar[Mapping[str, str]] = {"include_cases": "include_tests"}
    short_form: ClassVar[Mapping[str, Any]] = {"type": "array"}

    name: Text | None = key("The name in results. The default is the suite's key.")
    tests: list[TestSection] = key(
        "The suite's own tests. They come before those that it includes.", []
    )
    include_tests: list[IncludeSection] = key(
        "More tests, from groups, other suite files or annotation files.", []
    )
    tool_configs: dict[str, Settings | None] = key(
        "For each tool, settings that replace entries of its `config` in this suite.", {}
    )
    tolerance: Tolerance | None = key(
        "How far a time or frequency may be from a bare number in an expectation: one number, "
        "or {seconds: 0.1, hertz: 200}. The default is 0.001."
    )
    epsilon: float | None = key("The value of ε in expectations. The default is 0.001.", gt=0)
    conditions: Texts = key(
        "Changes to the audio, such as noise:snr_db=20,10,0. Every test runs clean, and again "
        "under each of these. Files are named from the suite's folder. A tool with saved "
        "`results` cannot take conditions.\n\n"
        "The tool gets a temporary copy with all channels and the recording's bit depth, which "
        "is removed as soon as the tool ends. The copy has the recording's name if that is a "
        "WAV, FLAC or AIFF file that can hold this depth, and otherwise ends in .wav. Audio "
        "that a condition pushes past full scale is turned down as a whole, unless it is "
        "stored as floats. The seed comes from `--seed`, the recording's path in the suite and "
        "the condition.",
        [],
    )
    by: Texts = key(
        "Also gives the figures for each folder, date, month, hour or column of `metadata`.", []
    )
    metadata: Text | None = key(
        "A table of what is known of each recording, with a `file` column and any others."
    )
    require: Annotated[Any, WithJsonSchema({"type": ["object", "array"]})] = key(
        'Measurements that must hold, such as {f1: ">0.8"}, or a list of such maps. In each, '
        "`where` may choose a `tool`, `label`, `average`, `condition`, `strength`, `target`, "
        "`statistic`, `mode` or `file`, or a slice that is listed under `by`. `macro_f1` is "
        "short for `f1` with `average: macro`."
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
