"""The keys that a suite file has for detectors, and for what is expected of them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag, WithJsonSchema

from earbench.entries.forms import (
    Bounds,
    Centroid,
    LabelAliases,
    Pattern,
    Text,
    Texts,
    Times,
    Value,
)
from earbench.entries.section import Section, key, placed
from earbench.entries.sections import IncludeSection, SuiteSection, TestSection, ToolSection
from earbench.formats.yaml_files import Items, Map

_Threshold = Annotated[Any, WithJsonSchema({"type": ["number", "string", "object"]})]
_SEGMENTS = ("no_events", "event_count", "no_other_events", "no_extra_events")


def _expand_bare_items(written: Any) -> Any:
    """An empty item is held as a map, which keeps its line; a bare word is a `segment_with`."""
    if not isinstance(written, Items):
        return written
    return [
        placed({"segment_with": item}, written.place.of_item(number))
        if item is None or isinstance(item, str)
        else item
        for number, item in enumerate(written)
    ]


def _as_patterns(written: Any) -> Any:
    """A map of labels to patterns stands for a list of patterns."""
    if not isinstance(written, Map):
        return written
    place = written.place
    return [
        placed(
            {"action": label, "pattern": text}, replace(place, line=place.lines[label], lines={})
        )
        for label, text in written.items()
    ]


class PatternSection(Section):
    """A pattern of a tool's results, which is reported as one event."""

    other_spellings: ClassVar[Mapping[str, str]] = {"label": "action"}

    pattern: Pattern = Field(description="Such as (a) -> (b) -> [c, d].")
    action: Text = Field(description="The label of each match.")
    max_gap: float | None = key("The longest silence within a match, in seconds.", ge=0)
    strict: bool = key("If true, a label that the pattern does not name breaks a match.", False)


_Patterns = Annotated[
    Annotated[list[PatternSection], Tag("patterns")] | Annotated[str, Tag("file")],
    Discriminator(lambda written: "file" if isinstance(written, str) else "patterns"),
    BeforeValidator(_as_patterns),
    Field(json_schema_extra=lambda schema: schema["oneOf"].append({"type": ["object", "null"]})),
]


class ExpectationSection(Section):
    """One event that must (or must not) be found, or a claim about the whole recording.

    Give at most one of `bounds`, `time` and `centroid`. Each number may be a range such as 5±0.2,
    of up to 200 characters, whose finite numbers lie within ±1e100.
    """

    other_spellings: ClassVar[Mapping[str, str]] = {"condition": "when"}
    short_form: ClassVar[Mapping[str, Any]] = {"enum": [None, *_SEGMENTS]}
    short_keys: ClassVar[tuple[str, ...]] = _SEGMENTS

    name: Text | None = key("The name in results. It checks nothing.")
    match: bool = key(
        "If false, no result may pass all of the entry's checks. With `segment_with`, it "
        "reverses the verdict.",
        True,
    )
    bounds: Bounds | None = key(
        "The event's box, as [start, low, end, high] or {start_seconds, low_hertz, "
        "end_seconds, high_hertz}. A `~` leaves one value unchecked."
    )
    centroid: Centroid | None = key(
        "The event's centre, as [time, frequency] or {start_seconds, low_hertz}."
    )
    time: Times | None = key(
        "The event's [start, end], or {start_seconds, end_seconds}. [start, ~, end] under "
        "`bounds` or `centroid` means the same."
    )
    label: Text | None = key(
        "The whole label, in any case and spacing; or a /regex/ that is found anywhere in it. "
        "A regex may take 1 s on a recording, and 0.1 ms more for each different label."
    )
    any_label: Texts | None = key(
        "A list of labels or regexes, of which any one will do.", min_length=1
    )
    duration: Value | None = key("The event's length, in seconds.")
    bandwidth: Value | None = key("The event's highest frequency minus its lowest, in hertz.")
    index: Value | None = key("The result's position in the tool's output, from 0.")
    score: Value | None = key("The result's score.")
    when: Text | None = key(
        "An expression that must be true of the result, such as `score > 0.5 and duration < "
        "1`. It may have 1,000 characters and nest 40 deep, and it may use only these parts:\n\n"
        "- Fields: `start`, `end`, `low`, `high`, `duration`, `bandwidth`, `index`, `score`, "
        "`label`, `extra['Column Name']`, and the centre's `time` and `frequency`.\n"
        "- Arithmetic: `+ - * / %`, `abs`, `min` and `max`. Results are rounded to nine "
        "decimals, so that `0.3 - 0.1 == 0.2`, except on numbers below 0.0001.\n"
        "- Comparisons: `== != < <= > >=`, chains such as `1 < start < 2`, `in` and `not in`.\n"
        "- Logic: `and`, `or` and `not`, or `&&`, `||` and `!`.\n"
        "- Text: `'quoted'`, `.startswith()`, `.endswith()` and `.contains()`. Case is "
        "ignored."
    )
    segment_with: (
        Literal["no_events", "event_count", "no_other_events", "no_extra_events"] | None
    ) = key(
        "A claim about the whole recording. `no_extra_events` is another name for "
        "`no_other_events`."
    )
    count: Value | None = key(
        "How many events or sequences there must be. A bare number means at least that many, "
        "and 0 means none."
    )
    sequence: Pattern | None = key("A pattern of labels, such as (owl) -> (owl) -> [frog, toad].")
    max_gap: float | None = key("The longest silence within a sequence, in seconds.", ge=0)
    strict: bool = key("If true, a label that the sequence does not name breaks it.", False)

    @classmethod
    def expand(cls, written: Any) -> Any:
        """`no_events: true` and `event_count: 3` stand for their `segment_with`."""
        kinds = [kind for kind in _SEGMENTS if isinstance(written, Map) and kind in written]
        if len(kinds) != 1 or "segment_with" in written:
            return written
        [kind] = kinds
        name, rest = "count" if kind == "event_count" else "match", dict(written)
        value = rest.pop(kind)
        written.place.lines.setdefault(name, written.place.lines[kind])
        return placed({"segment_with": kind, name: value, **rest}, written.place)


class OverrideSection(Section):
    """Values that replace those of every imported box."""

    start: Value | None = None
    end: Value | None = None
    low: Value | None = None
    high: Value | None = None


class ScoringSection(Section):
    """How results are compared with label tables."""

    mode: Literal["overlap", "event", "segment", "onset", "psds", "clip", "diarization"] = "overlap"
    min_overlap: float | None = key("overlap, segment: the least overlap, in seconds.")
    reach: float | None = key("overlap: detected time this many seconds from the truth is false.")
    iou: float | None = key("overlap: pair one to one, at this intersection over union.")
    boxes: bool | None = key("overlap: take the IoU of time-frequency boxes.")
    collar: float | None = key("event, onset: seconds allowed either way.")
    length_fraction: float | None = key("event: the share of its length that an end may be off.")
    onset_only: bool | None = key("event: ignore ends.")
    resolution: float | None = key("segment: seconds per segment.")
    dtc: float | None = key("psds: detection tolerance criterion.")
    gtc: float | None = key("psds: ground truth intersection criterion.")
    cttc: float | None = key("psds: cross-trigger tolerance criterion.")
    alpha_ct: float | None = key("psds: the cost of cross-triggers.")
    alpha_st: float | None = key("psds: the cost of instability across classes.")
    max_efpr: float | None = key("psds: false alarms per hour at which the curve ends.")
    merge_overlaps: bool | None = key("psds: merge overlapping events of one label first.")
    top: int | None = key("clip: how many of the best labels count.")
    legacy: bool | None = key("Leave wholly missed classes out of macro averages, as sed_eval.")
    label_map: Annotated[Any, WithJsonSchema({"type": ["string", "object"]})] = key(
        "Old label: new label, or a file of such rows."
    )
    labels: Texts | None = key("Score only these labels.")
    threshold: _Threshold = key(
        "Drop lower scores: a number, label: number, or a file of such rows."
    )
    exhaustive: bool | None = key("Every call is labelled, in every table.")
    collapse: bool | None = key("Treat all labels as one.")
    shots: int | None = key("The first so many true events of a recording are only examples.")
    merge_gap: float | None = key("Merge detections of one label this many seconds apart.")
    annotated: tuple[float, float] | Text | None = key(
        "Only this part is labelled: [start, end], or a file of each recording's ranges."
    )


class DetectorKeys(ToolSection):
    """How a detector's events are read."""

    result_regex: Text | None = key("Reads odd output: each match is an event, by named groups.")
    columns: dict[str, Text] = key("Field: column name, for columns that are not recognised.", {})
    label: Text | None = key("The label of results that have none.")
    threshold: _Threshold = key("Drop this tool's lower scores, in place of the suite's threshold.")
    patterns: _Patterns = key("Report matches instead: label: pattern, a list, or a file.", [])


class ExpectKeys(TestSection):
    """What a test expects of a detector."""

    expect: Annotated[list[ExpectationSection], BeforeValidator(_expand_bare_items)] = key(
        "Without any, the tool only has to succeed.", []
    )


class LabelTableKeys(IncludeSection):
    """How the rows of annotation files become tests."""

    exhaustive: bool = key("Every call is labelled, so any other result is a failure.", False)
    annotated: tuple[float, float] | Text | None = key(
        "Only this part is labelled: [start, end], or a file of each recording's ranges."
    )
    temporal_tolerance: float | None = key("Make each row an expectation, ± seconds.", ge=0)
    spectral_tolerance: float | None = key("Make each box an expectation, ± hertz.", ge=0)
    override: OverrideSection | None = key("Values that replace those of every imported box.")


class ScoringKeys(SuiteSection):
    """How a suite judges events."""

    label_aliases: LabelAliases = key("Other names: a list, or a list for each label.", {})
    scoring: ScoringSection | None = key("How results are compared with label tables.")
