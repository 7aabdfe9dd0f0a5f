"""Tests made from annotation files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from earbench.audio import AUDIO_SUFFIXES
from earbench.errors import EarbenchError
from earbench.events import ALL_LABELS, Event, Events, labels_of
from earbench.expectations import (
    EventExpectation,
    Expectation,
    LabelTest,
    SegmentExpectation,
    parse_range,
)
from earbench.formats import join_recordings, read_annotations, recording_name, split_by_recording
from earbench.formats.recordings import files_under, tell_apart
from earbench.formats.yaml_files import shown_path
from earbench.suite.expect import ValueReader
from earbench.suite.globs import find_files, is_glob, local_path
from earbench.suite.model import Test
from earbench.suite.schema import IncludeSection

# Egret's, in seconds and in hertz alike.
_USUAL_TOLERANCE = 0.5


def tests_from_tables(
    include: IncludeSection, paths: Sequence[Path], values: ValueReader, *, has_scoring: bool
) -> Iterator[Test]:
    """Make a test for each recording that the files speak of."""
    labelled: list[tuple[Path, str, Events, bool]] = []
    for path in paths:
        table = read_annotations(path, columns=include.columns or None)
        values.warnings.update({note: note for note in table.notes})
        is_avianz = table.format == "avianz" and not has_scoring
        labelled += [(path, *part, is_avianz) for part in split_by_recording(table, path).items()]
    recordings = _find_recordings(include, [(path, name) for path, name, _, _ in labelled])
    stated = include.given("temporal_tolerance", "spectral_tolerance", "override")
    for (path, _, events, is_avianz), audio in zip(labelled, recordings, strict=True):
        test = Test(audio, name=path.name, exhaustive=include.exhaustive)
        if is_avianz or stated:
            boxes = is_avianz or include.spectral_tolerance is not None
            yield replace(test, expectations=_expectations(include, path, events, values, boxes))
        else:
            truth = events.with_text("file", None)
            yield replace(test, truth=truth, tables=(path.resolve(),), annotated=include.annotated)


def _expectations(
    include: IncludeSection, path: Path, events: Events, values: ValueReader, boxes: bool
) -> tuple[Expectation, ...]:
    if include.annotated:
        raise include.place.error("annotated", "this needs rows that are scored, not expected.")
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
    override = include.override
    replaced = {
        name: values.read(name, getattr(override, name), override.place, name)
        for name in (override.given("start", "end", "low", "high") if override else ())
        if override
    }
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


def _find_recordings(include: IncludeSection, wanted: list[tuple[Path, str]]) -> list[Path]:
    """Find the audio for each (table, recording's name). What is absent gets its likeliest path."""
    folder = include.place.path.parent
    found: dict[tuple[Path, str], Path] = {}
    if include.audio is None:
        listings: dict[Path, dict[str, list[Path]]] = {}
        for table, name in wanted:
            if audio := _beside(table, name, listings):
                found[table, name] = audio
    if missing := [pair for pair in wanted if pair not in found]:
        candidates = _candidates(include, folder)
        if include.audio and len(candidates) == len(wanted) == 1:
            return candidates
        taken = set(found.values())
        # A recording that has its labels beside it is not also that of another site's table.
        others = [str(path) for path in candidates if path not in taken]
        spelt = dict(zip(missing, tell_apart(missing), strict=True))
        joined: dict[str, str] = {}
        # A table named after a recording and one that lists it are not rivals for it.
        for is_namesake in (True, False):
            alike = [spelt[x] for x in missing if (x[1] == recording_name(x[0])) == is_namesake]
            try:
                joined |= join_recordings(others, dict.fromkeys(alike))
            except EarbenchError as error:
                raise EarbenchError(f"{error} An `audio:` key narrows the search.") from error
        for table, name in missing:
            likeliest = table.parent / name.replace("\\", "/")
            if table.suffix.lower() == ".data" and name == recording_name(table):
                likeliest = table.with_suffix("")
            elif likeliest.suffix.lower() not in AUDIO_SUFFIXES:
                likeliest = Path(f"{likeliest}.wav")
            found[table, name] = Path(joined.get(spelt[table, name], likeliest))
    return [found[pair] for pair in wanted]


def _beside(table: Path, name: str, listings: dict[Path, dict[str, list[Path]]]) -> Path | None:
    """Look for a recording at the path that a table gives, taken from the table's folder."""
    as_given = local_path(name, table.parent)
    for exact in (as_given, table.with_suffix("") if name == recording_name(table) else as_given):
        if exact.suffix.lower() in AUDIO_SUFFIXES and exact.is_file():
            return exact
    if as_given.parent not in listings:
        listings[as_given.parent] = {}
        for path in as_given.parent.iterdir() if as_given.parent.is_dir() else ():
            if path.suffix.lower() in AUDIO_SUFFIXES:
                listings[as_given.parent].setdefault(path.stem.casefold(), []).append(path)
    stem = as_given.stem if as_given.suffix.lower() in AUDIO_SUFFIXES else as_given.name
    same_stem = sorted(listings[as_given.parent].get(stem.casefold(), []))
    if len(same_stem) > 1:
        raise EarbenchError(
            f"{table.name} may be about {' or '.join(path.name for path in same_stem)}. "
            "Say which with an `audio:` glob."
        )
    return same_stem[0] if same_stem else None


def _candidates(include: IncludeSection, folder: Path) -> list[Path]:
    with include.place.blaming("audio" if include.audio else "from"):
        if include.audio and is_glob(include.audio, folder):
            return find_files(include.audio, folder, audio=True)
        root = local_path(include.audio or ".", folder)
        if root.is_file():
            return [root]
        return files_under(root, AUDIO_SUFFIXES)
