"""Gathering a suite's tests: its own, then what it includes."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

from earbench.audio import AUDIO_SUFFIXES
from earbench.entries.loading import Loading
from earbench.entries.section import Section, validate
from earbench.entries.sections import IncludeSection, SuiteSection, TestSection
from earbench.errors import EarbenchError, some, suggest
from earbench.formats import find_annotation_files, recording_name
from earbench.formats.corpus.folders import describe_passed_over, passed_over, without_corrections
from earbench.formats.yaml_files import Map, PlacedError, read_document, shown_path
from earbench.suite.schema import Document, document_schema
from earbench.support.cache import data_digest
from earbench.support.folders import files_under
from earbench.support.globs import find_files, is_glob, local_path, name_filter
from earbench.support.secrets.masker import slow_digest
from earbench.support.secrets.variables import fill_variables
from earbench.tasks.task import AnyTask, Test

_MAX_DEPTH = 32
# Counted with includes written out, over all suites. A glob or a table counts as one.
_MAX_ENTRIES = 1_000_000
_GROUPS = ("common_tests", "common_cases")


class Library:
    """The files that loading has read, each only once."""

    def __init__(self, downloads: Path) -> None:
        self.downloads = downloads
        self.sources: dict[Path, None] = {}
        self._documents: dict[str, Document] = {}
        self._entries = 0
        self._schema = document_schema()

    def count(self, sections: list[TestSection]) -> None:
        """Refuse a small file whose suites include one another's tests without measure."""
        self._entries += sum(map(_size, sections))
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
            self._documents[real] = validate(self._schema, written)
        return self._documents[real]


class Gatherer:
    """Collects the tests of one suite, as one task reads them. What is included twice counts once.

    `unused_keys` are those of the tasks that no tool of the file has, each with its task's name.
    """

    def __init__(self, library: Library, task: AnyTask, unused_keys: Mapping[str, str]) -> None:
        self._library, self._task, self._unused_keys = library, task, unused_keys
        self._seen: set[object] = set()
        self._chain: list[SuiteSection] = []

    def tests(self, loading: Loading) -> list[Test[Any]]:
        """Return the tests. Those without a name are numbered."""
        tests = self._task.combine(list(self._of_suite(loading.suite, loading)))
        return [x if x.name else replace(x, name=f"#{n}") for n, x in enumerate(tests, 1)]

    def _of_suite(self, suite: SuiteSection, loading: Loading) -> Iterator[Test[Any]]:
        loading = loading.within(suite)
        self._chain.append(suite)
        yield from self._of_sections(suite.tests, loading)
        for include in suite.include_tests:
            with include.place.blaming("from"):
                yield from self._of_include(include, loading)
        self._chain.pop()

    def _of_sections(self, sections: list[TestSection], loading: Loading) -> Iterator[Test[Any]]:
        self._library.count(sections := list(filter(self._is_new, sections)))
        for section in sections:
            place, name, key = section.place, section.name, section.name or "#"
            self._refuse_unused_keys(section)
            with place.blaming("tests"):
                truth = self._task.read_truth(section, loading)
                own = self._task.test_without_recording(name, truth)
            if own:
                yield own
                continue
            if section.file is None:
                path = self._download_path(section)
                yield Test(path, truth, name, key, section.uri, section.checksum)
                continue
            if section.checksum and not section.uri:
                raise place.error("checksum", "this checks a download, and there is no `uri`.")
            with place.blaming("file"):
                folder = place.path.parent
                if is_glob(section.file, folder):
                    paths = find_files(section.file, folder, audio=AUDIO_SUFFIXES)
                else:
                    paths = [local_path(section.file, folder)]
            for number, path in enumerate(paths, 1):
                numbered = f"{name} #{number}" if name and len(paths) > 1 else name
                yield Test(path, truth, numbered, key)

    def _refuse_unused_keys(self, section: TestSection) -> None:
        """A test would pass without any tool being held to what it states."""
        for key in section.given(*self._unused_keys):
            if getattr(section, key):
                raise section.place.error(
                    key,
                    f"this is for tools that return {self._unused_keys[key]}, and a tool here "
                    f"returns {self._task.name}, so it cannot be expected. Use `require`.",
                )

    def _download_path(self, section: TestSection) -> Path:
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
        return self._library.downloads / data_digest(version, section.checksum)[:16] / name

    def _of_include(self, include: IncludeSection, loading: Loading) -> Iterator[Test[Any]]:
        own = self._library.document(include.place.path)
        if include.from_ in _GROUPS or include.from_ in own.common_tests:
            chosen = include.filter if include.from_ in _GROUPS else include.from_
            yield from self._of_documents(include, [own], chosen, loading, with_suites=False)
            return
        paths = _included_files(include, own, loading, self._task)
        is_suite = {path.suffix.lower() in (".yml", ".yaml") for path in paths}
        if len(is_suite) > 1:
            raise EarbenchError("this matches both suite files and annotation files.")
        if is_suite.pop():
            documents = [self._library.document(path) for path in paths]
            yield from self._of_documents(include, documents, include.filter, loading)
            return
        include.refuse(["filter"], "annotation files have no names to filter.")
        loading.sources.update(dict.fromkeys(paths))
        settings = _settings_of(include)
        fresh = [path for path in paths if self._is_new((path, settings))]
        yield from self._task.read_include(include, fresh, loading)

    def _of_documents(
        self,
        include: IncludeSection,
        documents: list[Document],
        pattern: str | None,
        loading: Loading,
        *,
        with_suites: bool = True,
    ) -> Iterator[Test[Any]]:
        for_files = sorted(include.model_fields_set - {"place", "from_", "filter"})
        include.refuse(for_files, "this applies only to annotation files.")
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
                yield from self._of_sections(part, loading)
            elif any(part is outer for outer in self._chain):
                cycle = " -> ".join(suite.place.at() for suite in (*self._chain, part))
                raise EarbenchError(f"the includes form a cycle: {cycle}.")
            elif len(self._chain) >= _MAX_DEPTH:
                raise EarbenchError(f"includes may nest at most {_MAX_DEPTH} deep.")
            elif self._is_new(part):
                yield from self._of_suite(part, loading)

    def _is_new(self, thing: object) -> bool:
        key = thing if isinstance(thing, tuple) else id(thing)
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new


def _settings_of(section: Section) -> str:
    """Describe a section without where it is written, so that a repeated include is noticed."""
    values = {key: value for key, value in section if key not in ("place", "from_")}
    return repr({k: _settings_of(v) if isinstance(v, Section) else v for k, v in values.items()})


def _size(test: TestSection) -> int:
    """Count a test, and each item of its lists."""
    return 1 + sum(len(value) for value in vars(test).values() if isinstance(value, list))


def _included_files(
    include: IncludeSection, own: Document, loading: Loading, task: AnyTask
) -> list[Path]:
    folder = include.place.path.parent
    if is_glob(include.from_, folder):
        return without_corrections(find_files(include.from_, folder))
    path = local_path(include.from_, folder)
    if path.is_dir() and (found := task.find_included(path)):
        return found
    paths = find_annotation_files(path) if path.is_dir() else [path] if path.is_file() else []
    if path.is_dir():
        _name_unread_files(path, paths, loading)
    if not paths:
        known = ["common_tests", *own.common_tests, *(child.name for child in folder.iterdir())]
        raise EarbenchError(
            f"{include.from_!r} is no group, and names no file. {suggest(include.from_, known)}"
        )
    return paths


def _name_unread_files(folder: Path, read: list[Path], loading: Loading) -> None:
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
    loading.warn(describe_passed_over(first) + more)
