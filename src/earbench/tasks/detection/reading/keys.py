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

    start: Value | None = key("The expected start, in seconds, as a value such as 1.2±0.2.")
    end: Value | None = key("The expected end, in seconds.")
    low: Value | None = key("The expected lowest frequency, in hertz.")
    high: Value | None = key("The expected highest frequency, in hertz.")


class ScoringSection(Section):
    """How results are compared with label tables."""

    mode: Literal["overlap", "event", "segment", "onset", "psds", "clip", "diarization"] = key(
        "What counts as a match between a result and a label.", "overlap"
    )
    min_overlap: float | None = key(
        "In overlap and segment modes, the least shared time that counts, in seconds."
    )
    reach: float | None = key(
        "In overlap mode, detected time that is more than this many seconds from every true "
        "event counts as false alarms. The default is 5."
    )
    iou: float | None = key(
        "In overlap mode, pair events one to one if their intersection over union is at least this."
    )
    boxes: bool | None = key(
        "With `iou`, compare boxes of time and frequency instead of times alone."
    )
    collar: float | None = key(
        "How many seconds a time may be off. The default is 0.2 in event mode, 0.05 in onset "
        "mode and 0 in diarization mode."
    )
    length_fraction: float | None = key(
        "In event mode, an end may also be off by this share of the true event's length. The "
        "default is 0.5."
    )
    onset_only: bool | None = key("In event mode, ignore the ends.")
    resolution: float | None = key(
        "In segment mode, the length of a segment in seconds. The default is 1."
    )
    dtc: float | None = key(
        "In psds mode, the share of a detection that must be true. The default is 0.5."
    )
    gtc: float | None = key(
        "In psds mode, the share of a true event that must be detected. The default is 0.5."
    )
    cttc: float | None = key(
        "In psds mode, the share of a false detection that must lie on another label's events "
        "to be a cross-trigger. The default is 0.3."
    )
    alpha_ct: float | None = key("In psds mode, the cost of cross-triggers. The default is 0.")
    alpha_st: float | None = key(
        "In psds mode, the cost of doing unevenly across labels. The default is 0."
    )
    max_efpr: float | None = key(
        "In psds mode, the false alarms per hour at which the curve ends. The default is 100."
    )
    merge_overlaps: bool | None = key(
        "In psds mode, first merge the events of one label that overlap."
    )
    top: int | None = key("In clip mode, how many of the best labels are the answer.")
    legacy: bool | None = key(
        "Leave undefined figures out of macro averages, as sed_eval does, instead of counting "
        "them as 0."
    )
    label_map: Annotated[Any, WithJsonSchema({"type": ["string", "object"]})] = key(
        "Old label: new label, or a file of such rows."
    )
    labels: Texts | None = key("Score only these labels.")
    threshold: _Threshold = key(
        "Drop lower scores: a number, label: number, or a file of such rows."
    )
    exhaustive: bool | None = key("Every call is labelled, in every table.")
    collapse: bool | None = key("Treat all labels as one.")
    shots: int | None = key(
        "Leave out this many true events at the start of each recording, which a few-shot tool "
        "was given as examples."
    )
    merge_gap: float | None = key("Merge detections of one label this many seconds apart.")
    annotated: tuple[float, float] | Text | None = key(
        "Only this part is labelled: [start, end], or a file of each recording's ranges."
    )


class DetectorKeys(ToolSection):
    """How a detector's events are read."""

    result_regex: Text | None = key(
        "A regular expression that reads output in no known format. Each match is an event, "
        "and its named groups are the columns."
    )
    columns: dict[str, Text] = key(
        "A map from each field, such as `start`, to the name of its column, for columns that "
        "are not recognised. A `builtin` does not take it.",
        {},
    )
    label: Text | None = key("The label to give to results that have none.")
    threshold: _Threshold = key(
        "Drops this tool's results with lower scores. It takes the place of the suite's "
        "`scoring.threshold`, and applies to written expectations too. Give a number, a map "
        "from labels to numbers, or a file of thresholds. With `patterns`, it applies to the "
        "matches."
    )
    patterns: _Patterns = key(
        "Joins the tool's results into larger events, such as syllables into songs, which are "
        "then judged instead. Give a map from labels to patterns, a list of patterns, or a "
        "file.",
        [],
    )


class ExpectKeys(TestSection):
    """What a test expects of a detector."""

    expect: Annotated[list[ExpectationSection], BeforeValidator(_expand_bare_items)] = key(
        "What the tool must find in the recording. Without it, the tool only has to run "
        "without an error.",
        [],
    )


class LabelTableKeys(IncludeSection):
    """How the rows of annotation files become tests."""

    exhaustive: bool = key(
        "Says that every call is labelled, so a detection that matches none fails the case. A "
        "table with no rows always means this. A recording that `audio` names and no table "
        "does is then one without calls. If every table of a suite is exhaustive, so is the "
        "recording of a test without `expect`. Where rows become expectations, this adds "
        "`no_other_events`.",
        False,
    )
    annotated: tuple[float, float] | Text | None = key(
        "The only part of each recording that is labelled: [start, end] in seconds, or a file "
        "of each recording's ranges."
    )
    temporal_tolerance: float | None = key(
        "Makes each row a written expectation whose start and end may be off by this many "
        "seconds. If the rows become expectations for another reason, it is 0.5.",
        ge=0,
    )
    spectral_tolerance: float | None = key(
        "Makes each row a written expectation whose low and high frequencies are checked too, "
        "within this many hertz. AviaNZ's always are, by default within 0.5.",
        ge=0,
    )
    override: OverrideSection | None = key(
        "Makes each row a written expectation, with these values in place of the row's own."
    )


class ScoringKeys(SuiteSection):
    """How a suite judges events."""

    label_aliases: LabelAliases = key(
        "Other names of labels. Write a list under each label, as in {boobook: [Ninox boobook, "
        "SBBO]}. Egret's flat list works too: it applies to an expected label that is in it "
        "or, if the suite expects only one label, to that one.",
        {},
    )
    scoring: ScoringSection | None = key("How results are compared with label tables.")
