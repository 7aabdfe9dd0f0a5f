"""Gathering a suite's tests: its own, then what it includes."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from earbench.audio import AUDIO_SUFFIXES
from earbench.core.events import NO_EVENTS, Events
from earbench.entries.globs import find_files, is_glob, local_path, name_filter
from earbench.entries.section import validate
from earbench.errors import EarbenchError, some, suggest
from earbench.formats import find_annotation_files, recording_name
from earbench.formats.corpus.copies import ResultFile, without_copies
from earbench.formats.corpus.folders import describe_passed_over, passed_over
from earbench.formats.corpus.ranges import ListedRanges, read_ranges
from earbench.formats.yaml_files import Map, PlacedError, read_document, shown_path
from earbench.suite.model import Test
from earbench.suite.schema import (
    Document,
    IncludeSection,
    ScoringSection,
    SuiteSection,
    TestSection,
)
from earbench.support.cache import data_digest
from earbench.support.folders import files_under
from earbench.support.secrets import fill_variables, slow_digest
from earbench.tasks.detection.reading.expect import ValueReader, build_expectation
from earbench.tasks.detection.reading.label_tables import tests_from_tables

_MAX_DEPTH = 32
# Counted with includes written out, over all suites. A glob or a table counts as one.
_MAX_ENTRIES = 1_000_000
_GROUPS = ("common_tests", "common_cases")
_FOR_TABLES = (
    "audio", "columns", "exhaustive", "annotated", "temporal_tolerance", "spectral_tolerance",
    "override",
)  # fmt: skip


class Library:
    """The files that loading has read, each only once."""

    def __init__(self, downloads: Path) -> None:
        self.downloads = downloads
        self.sources: dict[Path, None] = {}
        self._documents: dict[str, Document] = {}
        self._entries = 0

    def count(self, sections: list[TestSection]) -> None:
        """Refuse a small file whose suites include one another's tests without measure."""
        self._entries += sum(1 + len(section.expect) for section in sections)
        if self._entries > _MAX_ENTRIES:
            raise sections[0].place.error(
                "tests",
                f"with includes written out, there are over {_MAX_ENTRIES:,} tests and "
                "expectations. Split the file.",
            )

    def document(self, path: Path) -> Document:
        """Read and check a suite file."""
        real = os.path.realpath(path)
        if real not in self._documents:
            self.sources[path] = None
            written = read_document(path)
            if not isinstance(written, Map):
                raise PlacedError(
                    f"{shown_path(path)}:1: expected the keys `tools` and `test_suites`. "
                    "`earbench demo` writes an example."
                )
            self._documents[real] = validate(Document, written)
        return self._documents[real]


class Gatherer:
    """Collects the tests of one suite. What is included twice counts once."""

    def __init__(self, library: Library, suite: SuiteSection) -> None:
        self._library = library
        self._suite = suite
        self._seen: set[object] = set()
        self._chain: list[SuiteSection] = []

    def tests(self, values: ValueReader) -> list[Test]:
        """Return the tests, with one for each recording that label tables speak of."""
        groups: list[list[Test]] = []
        labelled: dict[Path, list[Test]] = {}
        for test in _with_quiet_recordings(list(self._of_suite(self._suite, values))):
            if test.truth is not None and test.path in labelled:
                labelled[test.path].append(test)
                continue
            groups.append([test if test.name else replace(test, name=f"#{len(groups) + 1}")])
            if test.truth is not None:
                labelled[test.path] = groups[-1]
        return [reduce(_pooled, _without_copied_labels(group)) for group in groups]

    def _of_suite(self, suite: SuiteSection, values: ValueReader) -> Iterator[Test]:
        if any(amount < 0 for amount in (suite.tolerance or {}).values()):
            raise suite.place.error("tolerance", "this cannot be negative.")
        # Numbers mean what they meant where they were written.
        values = replace(
            values,
            tolerance=suite.tolerance or values.tolerance,
            epsilon=suite.epsilon or values.epsilon,
        )
        self._chain.append(suite)
        yield from self._of_sections(suite.tests, values)
        for include in suite.include_tests:
            with include.place.blaming("from"):
                yield from self._of_include(include, values)
        self._chain.pop()

    def _of_sections(self, sections: list[TestSection], values: ValueReader) -> Iterator[Test]:
        self._library.count(sections := list(filter(self._is_new, sections)))
        for section in sections:
            built = (build_expectation(entry, values) for entry in section.expect)
            expectations = tuple(filter(None, built))
            place, name = section.place, section.name
            if section.file is None:
                test = self._download(section)
                yield replace(test, name=name, written_name=name, expectations=expectations)
                continue
            if section.checksum and not section.uri:
                raise place.error("checksum", "this checks a download, and there is no `uri`.")
            with place.blaming("file"):
                folder = place.path.parent
                if is_glob(section.file, folder):
                    paths = find_files(section.file, folder, audio=True)
                else:
                    paths = [local_path(section.file, folder)]
            for number, path in enumerate(paths, 1):
                numbered = f"{name} #{number}" if name and len(paths) > 1 else name
                yield Test(path, numbered, expectations=expectations, written_name=name)

    def _download(self, section: TestSection) -> Test:
        if section.uri is None:
            raise section.place.error("file", "a test needs a `file` or a `uri`.")
        with section.place.blaming("uri"):
            # The test keeps the address as written. It is filled in again for the download.
            address = fill_variables(section.uri, [])
        if not address.lower().startswith(("http://", "https://")):
            raise section.place.error("uri", "this must start with http:// or https://.")
        try:
            name = PurePosixPath(unquote(urlsplit(section.uri).path)).name
        except ValueError as error:
            raise section.place.error("uri", f"this is not an address: {error}.") from error
        name = name[-60:].replace("\0", "").lstrip(".") or "recording"
        version = section.uri if address == section.uri else slow_digest(address)
        folder = self._library.downloads / data_digest(version, section.checksum)[:16]
        return Test(folder / name, uri=section.uri, checksum=section.checksum)

    def _of_include(self, include: IncludeSection, values: ValueReader) -> Iterator[Test]:
        own = self._library.document(include.place.path)
        if include.from_ in _GROUPS or include.from_ in own.common_tests:
            chosen = include.filter if include.from_ in _GROUPS else include.from_
            yield from self._of_documents(include, [own], chosen, values, with_suites=False)
            return
        paths = _included_files(include, own, values)
        is_suite = {path.suffix.lower() in (".yml", ".yaml") for path in paths}
        if len(is_suite) > 1:
            raise EarbenchError("this matches both suite files and annotation files.")
        if is_suite.pop():
            documents = [self._library.document(path) for path in paths]
            yield from self._of_documents(include, documents, include.filter, values)
            return
        if include.filter is not None:
            raise include.place.error("filter", "annotation files have no names to filter.")
        self._library.sources.update(dict.fromkeys(paths))
        settings = str(include.model_dump(include={*_FOR_TABLES} - {"override"}))
        settings += str(include.override and include.override.model_dump(exclude={"place"}))
        if (
            self._suite.scoring
            and self._suite.scoring.exhaustive
            and not include.given("exhaustive")
        ):
            include = include.model_copy(update={"exhaustive": True})
        fresh = [path for path in paths if self._is_new((path, settings))]
        listed = [
            self._listed_ranges(section)
            for section in (include, self._suite.scoring)
            if section and isinstance(section.annotated, str)
        ]
        has_scoring = bool(self._suite.scoring)
        yield from tests_from_tables(include, fresh, listed, values, has_scoring=has_scoring)

    def _listed_ranges(self, section: IncludeSection | ScoringSection) -> ListedRanges:
        with section.place.blaming("annotated"):
            ranges = read_ranges(local_path(str(section.annotated), section.place.path.parent))
        self._library.sources.update(dict.fromkeys(ranges.files))
        return ranges

    def _of_documents(
        self,
        include: IncludeSection,
        documents: list[Document],
        pattern: str | None,
        values: ValueReader,
        *,
        with_suites: bool = True,
    ) -> Iterator[Test]:
        for key in include.given(*_FOR_TABLES):
            raise include.place.error(key, "this applies only to annotation files.")
        parts: list[tuple[str, SuiteSection | list[TestSection]]] = []
        for document in documents:
            parts += document.test_suites.items() if with_suites else ()
            parts += document.common_tests.items()
        is_wanted = name_filter(pattern or "*")
        chosen = [part for name, part in parts if is_wanted(name)]
        if not chosen:
            advice = suggest(pattern or "", [name for name, _ in parts])
            key = "filter" if include.filter else "from"
            raise include.place.error(
                key, f"no suite or group matches {pattern or '*'!r}. {advice}"
            )
        for part in chosen:
            if isinstance(part, list):
                yield from self._of_sections(part, values)
            elif any(part is outer for outer in self._chain):
                cycle = " -> ".join(suite.place.at() for suite in (*self._chain, part))
                raise EarbenchError(f"the includes form a cycle: {cycle}.")
            elif len(self._chain) >= _MAX_DEPTH:
                raise EarbenchError(f"includes may nest at most {_MAX_DEPTH} deep.")
            elif self._is_new(part):
                yield from self._of_suite(part, values)

    def _is_new(self, thing: object) -> bool:
        key = thing if isinstance(thing, tuple) else id(thing)
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new


def _included_files(include: IncludeSection, own: Document, values: ValueReader) -> list[Path]:
    folder = include.place.path.parent
    if is_glob(include.from_, folder):
        return find_files(include.from_, folder)
    path = local_path(include.from_, folder)
    paths = find_annotation_files(path) if path.is_dir() else [path] if path.is_file() else []
    if path.is_dir():
        _name_unread_files(path, paths, values)
    if not paths:
        known = ["common_tests", *own.common_tests, *(child.name for child in folder.iterdir())]
        raise EarbenchError(
            f"{include.from_!r} is no group, and names no file. {suggest(include.from_, known)}"
        )
    return paths


def _name_unread_files(folder: Path, read: list[Path], values: ValueReader) -> None:
    """Keep a recording from going untested because its labels have an unknown ending."""
    labelled = set(map(recording_name, read))
    unread = {name: path for name, path in passed_over(folder).items() if name not in labelled}
    if not unread:
        return
    recorded = set(map(recording_name, files_under(folder, AUDIO_SUFFIXES)))
    for name, path in unread.items():
        if name in recorded or not read:
            raise EarbenchError(f"{describe_passed_over(path)} A glob reads files of any ending.")
    first, *others = unread.values()
    more = f" Likewise {some([path.name for path in others])}." if others else ""
    values.warnings[f"unread {folder}"] = describe_passed_over(first) + more


def _with_quiet_recordings(tests: list[Test]) -> Iterator[Test]:
    """Judge once, as having no calls, each recording that exhaustive labels do not mention.

    The suite names it through an include's `audio`, or in a test that expects nothing.
    """
    tables = [test for test in tests if test.truth is not None]
    are_exhaustive = bool(tables) and all(test.exhaustive for test in tables)
    judged = {
        os.path.normpath(test.path)
        for test in tests
        if not test.is_unlisted and (test.truth is not None or test.expectations)
    }
    for test in tests:
        path = os.path.normpath(test.path)
        is_bare = test.truth is None and not test.expectations
        if test.is_unlisted and path not in judged:
            judged.add(path)
            yield test
        elif is_bare and are_exhaustive and path not in judged:
            judged.add(path)
            yield replace(test, truth=NO_EVENTS, exhaustive=True)
        elif not test.is_unlisted:
            yield test


def _without_copied_labels(tests: list[Test]) -> list[Test]:
    """Empty each of one recording's tables that only repeats another, so that calls count once."""
    if len(tests) == 1:
        return tests
    files: dict[Path, ResultFile] = {}
    for test in tests:
        assert test.truth is not None
        files.setdefault(test.tables[0], ResultFile(test.tables[0], test.table_format, test.truth))
    advice = "Include one of these label files, or merge them into one."
    counted = dict(zip(files, without_copies(list(files.values()), advice), strict=True))
    return [replace(test, truth=counted[test.tables[0]]) for test in tests]


def _pooled(first: Test, second: Test) -> Test:
    """Join two tables of one recording, or each of its detections would be counted twice."""
    assert first.truth is not None
    assert second.truth is not None
    if second.tables[0] in first.tables:
        # The same table again only adds to what is said of it.
        exhaustive = first.exhaustive or second.exhaustive
        return replace(first, exhaustive=exhaustive, annotated=second.annotated or first.annotated)
    tables = f"{first.name} and {second.name} both label {first.path.name}"
    if first.annotated != second.annotated:
        raise EarbenchError(f"{tables}, over different ranges. Put them in separate suites.")
    truth = Events.concatenate([first.truth, second.truth])
    exhaustive = first.exhaustive and second.exhaustive
    return replace(
        first,
        truth=truth,
        unjudged=Events.concatenate([first.unjudged, second.unjudged]),
        tables=first.tables + second.tables,
        exhaustive=exhaustive,
    )
