"""Every key that a suite file may have."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag, WithJsonSchema

from earbench.entries.forms import (
    Bounds,
    Centroid,
    Checksum,
    LabelAliases,
    Pattern,
    Settings,
    Text,
    Texts,
    Times,
    Tolerance,
    Value,
    as_list,
)
from earbench.entries.section import Section, placed
from earbench.formats.yaml_files import Items, Map

_Words = Annotated[Any, WithJsonSchema({"type": ["string", "array"]})]
_Threshold = Annotated[Any, WithJsonSchema({"type": ["number", "string", "object"]})]


_SEGMENTS = ("no_events", "event_count", "no_other_events", "no_extra_events")


def _key(description: str, default: Any = None, **rules: Any) -> Any:
    return Field(default, description=description, **rules)


def _without_empty(written: Any) -> Any:
    """An empty item is held as a map, which keeps its line; a bare word is a `segment_with`."""
    if not isinstance(written, Items):
        return written
    return [
        placed({"segment_with": item}, written.place.of_item(number))
        if item is None or isinstance(item, str)
        else item
        for number, item in enumerate(written)
    ]


def _as_includes(written: Any) -> Any:
    """A bare name or glob stands for `from: it`."""
    if not isinstance(written, Items):
        return written
    return [
        placed({"from": item}, written.place.of_item(number)) if isinstance(item, str) else item
        for number, item in enumerate(written)
    ]


def _as_songs(written: Any) -> Any:
    """A map of labels to patterns stands for a list of songs."""
    if not isinstance(written, Map):
        return written
    place = written.place
    return [
        placed(
            {"action": label, "pattern": text}, replace(place, line=place.lines[label], lines={})
        )
        for label, text in written.items()
    ]


class SongSection(Section):
    """A pattern of a tool's results, which is reported as one event."""

    other_spellings: ClassVar[Mapping[str, str]] = {"label": "action"}

    pattern: Pattern = Field(description="Such as (a) -> (b) -> [c, d].")
    action: Text = Field(description="The label of each match.")
    max_gap: float | None = _key("The longest silence within a match, in seconds.", ge=0)
    strict: bool = _key("If true, a label that the pattern does not name breaks a match.", False)


_Songs = Annotated[
    Annotated[list[SongSection], Tag("patterns")] | Annotated[str, Tag("file")],
    Discriminator(lambda written: "file" if isinstance(written, str) else "patterns"),
    BeforeValidator(_as_songs),
]


class ToolSection(Section):
    """A system under test. Give one of executable, python, results, builtin, query and preset."""

    executable: Text | None = _key("A program, started without a shell.")
    python: Text | None = _key("file.py:function or module:function.")
    model: Text | None = _key("A synthesizer: file.py:name, module:name or a TorchScript file.")
    results: Text | None = _key("A file, folder or glob of results that were made elsewhere.")
    builtin: Text | None = _key("A tool that earbench or a plug-in provides, such as energy.")
    preset: Literal["olaf", "audfprint"] | None = _key("An identifier that earbench can drive.")
    store: _Words = _key("An identifier's command that adds {source} or {sources} to {index}.")
    query: _Words = _key("An identifier's command that prints the matches of {source}, best first.")
    delete: _Words = _key("An identifier's command that forgets {source} or {sources}.")
    clear: _Words = _key("An identifier's command that empties {index}.")
    formats: Texts = _key("The endings that an identifier can store. Others are made WAV.", [])
    command: _Words = _key(
        "Arguments, with {source}, {output}, {TempDir}, {ConfigDir} and your own placeholders."
    )
    result_stream: Literal["stdout", "stderr"] | None = _key("Where the program prints results.")
    result_pattern: Text | None = _key("The names of result files under {output}, such as *.csv.")
    result_regex: Text | None = _key("Reads odd output: each match is an event, by named groups.")
    version_pattern: Text | None = _key("A regex whose one group is the program's version.")
    per: Literal["file", "folder"] = _key("With folder, {source} holds many recordings.", "file")
    batch_size: int = _key("The most recordings in one folder.", 1000, ge=1)
    columns: dict[str, Text] = _key("Field: column name, for columns that are not recognised.", {})
    label: Text | None = _key("The label of results that have none.")
    threshold: _Threshold = _key(
        "Drop this tool's lower scores, in place of the suite's threshold."
    )
    config: Settings = _key("Placeholders, or keyword arguments for Python.", {})
    env: Settings = _key('Environment variables for the tool, such as API_KEY: "{env:MY_KEY}".', {})
    sample_rate: int | None = _key("Resample for a Python tool.", ge=1, le=10_000_000)
    mono: bool = _key("If false, a Python tool gets (frames, channels).", True)
    references: Texts = _key("The recordings that an identifier stores.", [])
    returns: Literal["events", "audio"] | None = _key("Whether the results are events or audio.")
    device: Text = _key("Where a model runs, such as cpu or cuda.", "cpu")
    block_size: int | None = _key("Feed a model this many samples at a time.", ge=1)
    patterns: _Songs = _key("Report songs instead: label: pattern, a list, or a file.", [])
    depends: Texts = _key("More files, folders or globs that the outputs depend on.", [])
    deploy: Texts = _key("Files, folders or globs that a program needs on a remote target.", [])
    timeout: float | None = _key("Seconds per recording. Default: 60 plus twice its length.", gt=0)
    load_timeout: float | None = _key("Seconds to load. Default: 600; none for a program.", gt=0)
    max_output_mb: float | None = _key("Output beyond this is a flood. Default: 100.", gt=0, le=1e6)


class ExpectationSection(Section):
    """One event that must (or must not) be found, or a claim about the whole recording."""

    other_spellings: ClassVar[Mapping[str, str]] = {"condition": "when"}

    name: Text | None = _key("Shown in results.")
    match: bool = _key("If false, the expectation must not hold.", True)
    bounds: Bounds | None = _key("[start, low, end, high]")
    centroid: Centroid | None = _key("[time, frequency] of the result's centre.")
    time: Times | None = _key("[start, end]")
    label: Text | None = _key("A label in any case, or a /regex/.")
    any_label: Texts | None = _key("Any one of these labels.", min_length=1)
    duration: Value | None = _key("Seconds.")
    bandwidth: Value | None = _key("Hertz.")
    index: Value | None = _key("The result's position in the tool's output, from 0.")
    score: Value | None = _key("The result's score.")
    when: Text | None = _key("An expression over the event's fields.")
    segment_with: (
        Literal["no_events", "event_count", "no_other_events", "no_extra_events"] | None
    ) = _key("A claim about the whole recording.")
    count: Value | None = _key("For event_count and sequence. A bare number means at least.")
    sequence: Pattern | None = _key("A pattern of labels, such as (owl) -> (owl) -> [frog, toad].")
    max_gap: float | None = _key("The longest silence within a sequence, in seconds.", ge=0)
    strict: bool = _key("If true, a label that the sequence does not name breaks it.", False)

    @classmethod
    def expand(cls, written: Any) -> Any:
        """`no_events: true` and `event_count: 3` stand for their `segment_with`."""
        kinds = [kind for kind in _SEGMENTS if isinstance(written, Map) and kind in written]
        if len(kinds) != 1 or "segment_with" in written:
            return written
        [kind] = kinds
        key, rest = "count" if kind == "event_count" else "match", dict(written)
        value = rest.pop(kind)
        written.place.lines.setdefault(key, written.place.lines[kind])
        return placed({"segment_with": kind, key: value, **rest}, written.place)


class TestSection(Section):
    """One recording, or one for each match of a glob."""

    __test__ = False
    other_spellings: ClassVar[Mapping[str, str]] = {"sha256": "checksum", "md5": "checksum"}

    name: Text | None = _key("Shown in results.")
    file: Text | None = _key("A path or glob, relative to this file.")
    uri: Text | None = _key("Downloaded once, and used if there is no file.")
    checksum: Checksum | None = _key("The digest of the download, as sha256:HEX.")
    expect: Annotated[list[ExpectationSection], BeforeValidator(_without_empty)] = _key(
        "Without any, the tool only has to succeed.", []
    )


class OverrideSection(Section):
    """Values that replace those of every imported box."""

    start: Value | None = None
    end: Value | None = None
    low: Value | None = None
    high: Value | None = None


class IncludeSection(Section):
    """Tests from common groups, other suite files or annotation files."""

    from_: Text = Field(alias="from", description="common_tests, or a path or glob of files.")
    filter: Text | None = _key("A glob over the names of groups and suites.")
    audio: Text | None = _key("A folder or glob of the recordings, if not beside their labels.")
    columns: dict[str, Text] = _key("Field: column name, for columns that are not recognised.", {})
    exhaustive: bool = _key("Every call is labelled, so any other result is a failure.", False)
    annotated: tuple[float, float] | Text | None = _key(
        "Only this part is labelled: [start, end], or a file of each recording's ranges."
    )
    temporal_tolerance: float | None = _key("Make each row an expectation, ± seconds.", ge=0)
    spectral_tolerance: float | None = _key("Make each box an expectation, ± hertz.", ge=0)
    override: OverrideSection | None = _key("Values that replace those of every imported box.")


class ScoringSection(Section):
    """How results are compared with label tables."""

    mode: Literal["overlap", "event", "segment", "onset", "psds", "clip"] = "overlap"
    min_overlap: float | None = _key("overlap, segment: the least overlap, in seconds.")
    reach: float | None = _key("overlap: detected time this many seconds from the truth is false.")
    iou: float | None = _key("overlap: pair one to one, at this intersection over union.")
    boxes: bool | None = _key("overlap: take the IoU of time-frequency boxes.")
    collar: float | None = _key("event, onset: seconds allowed either way.")
    length_fraction: float | None = _key("event: the share of its length that an end may be off.")
    onset_only: bool | None = _key("event: ignore ends.")
    resolution: float | None = _key("segment: seconds per segment.")
    dtc: float | None = _key("psds: detection tolerance criterion.")
    gtc: float | None = _key("psds: ground truth intersection criterion.")
    cttc: float | None = _key("psds: cross-trigger tolerance criterion.")
    alpha_ct: float | None = _key("psds: the cost of cross-triggers.")
    alpha_st: float | None = _key("psds: the cost of instability across classes.")
    max_efpr: float | None = _key("psds: false alarms per hour at which the curve ends.")
    merge_overlaps: bool | None = _key("psds: merge overlapping events of one label first.")
    top: int | None = _key("clip: how many of the best labels count.")
    legacy: bool | None = _key("Leave wholly missed classes out of macro averages, as sed_eval.")
    label_map: Annotated[Any, WithJsonSchema({"type": ["string", "object"]})] = _key(
        "Old label: new label, or a file of such rows."
    )
    labels: Texts | None = _key("Score only these labels.")
    threshold: _Threshold = _key(
        "Drop lower scores: a number, label: number, or a file of such rows."
    )
    exhaustive: bool | None = _key("Every call is labelled, in every table.")
    collapse: bool | None = _key("Treat all labels as one.")
    shots: int | None = _key("The first so many true events of a recording are only examples.")
    merge_gap: float | None = _key("Merge detections of one label this many seconds apart.")
    annotated: tuple[float, float] | Text | None = _key(
        "Only this part is labelled: [start, end], or a file of each recording's ranges."
    )


class SuiteSection(Section):
    """Tests that every tool takes."""

    other_spellings: ClassVar[Mapping[str, str]] = {"include_cases": "include_tests"}

    name: Text | None = _key("Shown in results. Default: the suite's key.")
    tests: list[TestSection] = _key("The suite's own tests.", [])
    include_tests: Annotated[list[IncludeSection], BeforeValidator(_as_includes)] = _key(
        "More tests, from groups, other suite files or annotation files.", []
    )
    label_aliases: LabelAliases = _key("Other names: a list, or a list for each label.", {})
    tool_configs: dict[str, Settings | None] = _key("Tool: its config in this suite.", {})
    tolerance: Tolerance | None = _key("What bare times and frequencies allow either way.")
    epsilon: float | None = _key("The value of ε. Default: 0.001.", gt=0)
    scoring: ScoringSection | None = _key("How results are compared with label tables.")
    conditions: Texts = _key("Also run under these, such as noise:snr_db=20,10,0.", [])
    measures: Annotated[
        list[Literal["pitch", "loudness", "timbre", "distance", "latency"]],
        BeforeValidator(as_list),
    ] = _key("What is measured of a tool that returns audio, besides what `require` names.", [])
    pitch: Literal["crepe", "pyin", "swift"] = _key("The pitch tracker.", "crepe")
    require: Annotated[Any, WithJsonSchema({"type": ["object", "array"]})] = _key(
        'Measurements that must hold, such as f1: ">0.8".'
    )

    @classmethod
    def expand(cls, written: Any) -> Any:
        """A plain list is a suite's tests."""
        return placed({"tests": written}, written.place) if isinstance(written, Items) else written


class Document(Section):
    """An earbench suite file. It runs programs, like a Makefile: read one before you run it."""

    other_spellings: ClassVar[Mapping[str, str]] = {
        "test_suite": "test_suites",
        "common_cases": "common_tests",
    }

    tools: dict[str, ToolSection] = _key("The systems under test, by name.", {})
    test_suites: dict[str, SuiteSection] = _key("The suites, by name.", {})
    common_tests: dict[str, list[TestSection]] = _key("Groups that run only when included.", {})


def json_schema() -> dict[str, Any]:
    """Return the JSON Schema of a suite file."""
    schema = Document.model_json_schema()
    sections = schema["$defs"]
    sections["ExpectationSection"]["properties"] |= dict.fromkeys(_SEGMENTS, True)
    sections["ToolSection"]["properties"]["patterns"]["oneOf"].append({"type": ["object", "null"]})
    # The short forms that are expanded before validation.
    for name, short in {
        "SuiteSection": {"type": "array", "items": {"$ref": "#/$defs/TestSection"}},
        "IncludeSection": {"type": "string"},
        "ExpectationSection": {"enum": [None, *_SEGMENTS]},
    }.items():
        sections[name] = {"anyOf": [sections[name], short]}
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, **schema, "title": "earbench suite"}
