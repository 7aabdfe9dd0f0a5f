"""Tests made from annotation files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from earbench.core.events import ALL_LABELS, NO_EVENTS, Event, Events, labels_of
from earbench.entries.loading import Loading
from earbench.entries.recordings import candidate_recordings, find_recordings
from earbench.entries.values import parse_range
from earbench.errors import EarbenchError, some
from earbench.formats import join_recordings, read_annotations, split_by_recording
from earbench.formats.corpus.ranges import (
    Edges,
    ListedRanges,
    annotated_by_recording,
    read_ranges,
    shared_ranges,
    unjudged_by_recording,
)
from earbench.formats.corpus.recordings import tell_apart
from earbench.formats.yaml_files import shown_path
from earbench.support.globs import local_path
from earbench.tasks.detection.expectations.labels import LabelTest
from earbench.tasks.detection.expectations.model import (
    EventExpectation,
    Expectation,
    SegmentExpectation,
)
from earbench.tasks.detection.expectations.results import UNITS
from earbench.tasks.detection.reading.keys import LabelTableKeys, ScoringSection
from earbench.tasks.detection.truth import Expected
from earbench.tasks.task import Test

# Egret's, in seconds and in hertz alike.
_USUAL_TOLERANCE = 0.5


@dataclass(frozen=True, eq=False)
class _Labelled:
    """What one table says of one recording."""

    table: Path
    name: str
    format: str
    events: Events
    annotated: Edges | None = None
    unjudged: Events = NO_EVENTS
    is_unlisted: bool = False


def tests_from_tables(
    include: LabelTableKeys,
    paths: Sequence[Path],
    scoring: ScoringSection | None,
    loading: Loading,
) -> Iterator[Test[Expected]]:
    """Make a test for each recording that the files speak of, within the annotated ranges."""
    if scoring and scoring.exhaustive and not include.given("exhaustive"):
        include = include.model_copy(update={"exhaustive": True})
    listed = [
        _listed_ranges(section, loading)
        for section in (include, scoring)
        if section and isinstance(section.annotated, str)
    ]
    labelled: list[_Labelled] = []
    uem_ranges: dict[tuple[Path, str], Edges] = {}
    names_recordings = False
    for path in paths:
        table = read_annotations(path, columns=include.columns or None)
        for note in table.notes:
            loading.warn(note)
        ranges, unjudged = annotated_by_recording(table, path), unjudged_by_recording(table, path)
        if table.format == "uem":
            uem_ranges |= {(path, name): edges for name, edges in ranges.items()}
            continue
        names_recordings |= bool(table.recordings)
        labelled += [
            _Labelled(path, name, table.format, x, ranges.get(name), unjudged.get(name, NO_EVENTS))
            for name, x in split_by_recording(table, path).items()
        ]
    found = find_recordings(include, [(one.table, one.name) for one in labelled])
    parts = list(zip(labelled, found, strict=True))
    if include.exhaustive and include.audio and parts:
        parts += _unlisted(include, parts)
    if uem_ranges and not labelled:
        raise EarbenchError(
            "a UEM has no labels of its own. Give it as `annotated:` beside the labels' `from:`."
        )
    if uem_ranges:
        listed.append(ListedRanges(uem_ranges, None, []))
    for ranges_file in listed:
        adds_quiet = names_recordings or include.exhaustive
        parts = _within(include, parts, ranges_file, loading, adds_quiet=adds_quiet)

    own_range = None if isinstance(include.annotated, str) else include.annotated
    stated = include.given("temporal_tolerance", "spectral_tolerance", "override")
    for one, audio in parts:
        name = "no labels" if one.is_unlisted else one.table.name
        expected = Expected(exhaustive=include.exhaustive, is_unlisted=one.is_unlisted)
        annotated = shared_ranges(one.annotated, own_range)
        is_avianz = one.format == "avianz" and not scoring
        if not (is_avianz or stated):
            expected = replace(
                expected,
                events=one.events.with_text("file", None),
                tables=(one.table.resolve(),),
                table_format=one.format,
                annotated=annotated,
                unjudged=one.unjudged,
            )
            yield Test(audio, expected, name, key="")
            continue
        if annotated or (include.exhaustive and len(one.unjudged)):
            raise include.place.error(
                "annotated" if include.annotated else "from",
                "to judge only a part of a recording, rows must be scored, not expected.",
            )
        boxes = is_avianz or include.spectral_tolerance is not None
        expectations = _expectations(include, one.table, one.events, loading, boxes)
        yield Test(audio, replace(expected, expectations=expectations), name)


def _listed_ranges(section: LabelTableKeys | ScoringSection, loading: Loading) -> ListedRanges:
    with section.place.blaming("annotated"):
        ranges = read_ranges(local_path(str(section.annotated), section.place.path.parent))
    loading.sources.update(dict.fromkeys(ranges.files))
    return ranges


def _unlisted(
    include: LabelTableKeys, parts: list[tuple[_Labelled, Path]]
) -> list[tuple[_Labelled, Path]]:
    """Return the recordings that `audio` names and no table does. They have no calls."""
    listed, first = {audio for _, audio in parts}, parts[0][0]
    return [
        (_Labelled(first.table, audio.name, first.format, NO_EVENTS, is_unlisted=True), audio)
        for audio in candidate_recordings(include, include.place.path.parent)
        if audio not in listed
    ]


def _within(
    include: LabelTableKeys,
    parts: list[tuple[_Labelled, Path]],
    listed: ListedRanges,
    loading: Loading,
    *,
    adds_quiet: bool,
) -> list[tuple[_Labelled, Path]]:
    """Limit labels to the listed ranges. A recording that has only ranges may have no events."""
    if not parts:
        return parts
    ranges: dict[Path, Edges] = {}
    if listed.common:
        ranges = {audio: listed.common for _, audio in parts}
    labelled = {audio for _, audio in parts}
    keys = list(listed.by_recording)
    names = tell_apart(keys)
    paired = join_recordings(map(str, labelled), dict.fromkeys(names))
    quiet: dict[Path, _Labelled] = {}
    for key, name, likeliest in zip(keys, names, find_recordings(include, keys), strict=True):
        audio = Path(paired.get(name, likeliest))
        ranges[audio] = ranges.get(audio, ()) + listed.by_recording[key]
        if adds_quiet and audio not in labelled and audio.is_file():
            quiet[audio] = _Labelled(*key, "ranges", NO_EVENTS)
    whole = sorted(audio.name for audio in labelled if audio not in ranges)
    if len(whole) == len(labelled):
        raise EarbenchError(
            f"the annotated ranges are for {some(names, 3)}, but the labels are about "
            f"{some(whole, 3)}. Name the recordings alike."
        )
    if whole:
        loading.warn(f"There is no annotated range for {some(whole)}, so all their time is judged.")
    return [
        (replace(one, annotated=shared_ranges(one.annotated, ranges.get(audio))), audio)
        for one, audio in [*parts, *((one, audio) for audio, one in quiet.items())]
    ]


def _expectations(
    include: LabelTableKeys, path: Path, events: Events, loading: Loading, boxes: bool
) -> tuple[Expectation, ...]:
    source = shown_path(path)
    if not len(events):
        return (SegmentExpectation("no_events", source=source),)
    seconds, hertz = (
        _USUAL_TOLERANCE if given is None else given
        for given in (include.temporal_tolerance, include.spectral_tolerance)
    )
    tolerances = {"start": seconds, "end": seconds} | (
        {"low": hertz, "high": hertz} if boxes else {}
    )
    replaced = {}
    if override := include.override:
        for name in override.given("start", "end", "low", "high"):
            text = getattr(override, name)
            replaced[name] = loading.read_range(text, override.place, name, unit=UNITS[name])
    expected: list[Expectation] = []
    for number, event in enumerate(events, 1):
        is_box = bool(event.low or event.high)
        ranges = {
            name: parse_range(f"{round(value, 9)}±{tolerance}")
            for name, tolerance in tolerances.items()
            if (value := getattr(event, name)) is not None and (is_box or name in ("start", "end"))
        }
        ranges |= replaced if is_box else {}
        expected.append(EventExpectation(ranges, _labels(event), source=f"{source} row {number}"))
    if include.exhaustive:
        expected.append(SegmentExpectation("no_other_events", source=source))
    return tuple(expected)


def _labels(event: Event) -> tuple[LabelTest, ...]:
    names = labels_of(event.extra.get(ALL_LABELS), event.label)
    return (LabelTest(tuple(names)),) if names else ()
