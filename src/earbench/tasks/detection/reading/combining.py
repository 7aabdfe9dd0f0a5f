"""Making one test of all that a suite's label tables say about one recording."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from pathlib import Path

from earbench.core.events import NO_EVENTS, Events
from earbench.errors import EarbenchError
from earbench.formats.corpus.copies import ResultFile, without_copies
from earbench.tasks.detection.truth import Expected
from earbench.tasks.task import Test

_Test = Test[Expected]


def combine_tests(tests: list[_Test]) -> list[_Test]:
    """Join the tables of each recording, or each of its detections would be counted twice."""
    groups: list[list[_Test]] = []
    labelled: dict[Path, list[_Test]] = {}
    for test in _with_quiet_recordings(tests):
        if test.truth.events is not None and test.path in labelled:
            labelled[test.path].append(test)
            continue
        groups.append([test])
        if test.truth.events is not None:
            labelled[test.path] = groups[-1]
    return [reduce(_joined, _without_copied_labels(group)) for group in groups]


def _with_quiet_recordings(tests: list[_Test]) -> Iterator[_Test]:
    """Judge once, as having no calls, each recording that exhaustive labels do not mention.

    The suite names it through an include's `audio`, or in a test that expects nothing.
    """
    tables = [test.truth for test in tests if test.truth.events is not None]
    are_exhaustive = bool(tables) and all(table.exhaustive for table in tables)
    judged = {
        os.path.normpath(test.path)
        for test in tests
        if not test.truth.is_unlisted and not _expects_nothing(test.truth)
    }
    for test in tests:
        path = os.path.normpath(test.path)
        if test.truth.is_unlisted:
            if path not in judged:
                judged.add(path)
                yield test
        elif _expects_nothing(test.truth) and are_exhaustive and path not in judged:
            judged.add(path)
            yield replace(test, truth=Expected(events=NO_EVENTS, exhaustive=True), key="")
        else:
            yield test


def _expects_nothing(truth: Expected) -> bool:
    return truth.events is None and not truth.expectations


def _without_copied_labels(tests: list[_Test]) -> list[_Test]:
    """Empty each of one recording's tables that only repeats another, so that calls count once."""
    if len(tests) == 1:
        return tests
    files: dict[Path, ResultFile] = {}
    for truth in (test.truth for test in tests):
        assert truth.events is not None
        path = truth.tables[0]
        files.setdefault(path, ResultFile(path, truth.table_format, truth.events))
    advice = "Include one of these label files, or merge them into one."
    counted = dict(zip(files, without_copies(list(files.values()), advice), strict=True))
    return [replace(x, truth=replace(x.truth, events=counted[x.truth.tables[0]])) for x in tests]


def _joined(test: _Test, other: _Test) -> _Test:
    first, second = test.truth, other.truth
    assert first.events is not None
    assert second.events is not None
    if second.tables[0] in first.tables:
        # The same table again only adds to what is said of it.
        exhaustive = first.exhaustive or second.exhaustive
        annotated = second.annotated or first.annotated
        return replace(test, truth=replace(first, exhaustive=exhaustive, annotated=annotated))
    if first.annotated != second.annotated:
        raise EarbenchError(
            f"{test.name} and {other.name} both label {test.path.name}, over different ranges. "
            "Put them in separate suites."
        )
    both = replace(
        first,
        events=Events.concatenate([first.events, second.events]),
        unjudged=Events.concatenate([first.unjudged, second.unjudged]),
        tables=first.tables + second.tables,
        exhaustive=first.exhaustive and second.exhaustive,
    )
    return replace(test, truth=both)
