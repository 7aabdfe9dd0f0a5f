"""A large run is planned, run and summed up in portions, with the results of a run in one piece."""

import gc
import random

import numpy as np
import pytest
import soundfile

from earbench import find_run, run_suite
from earbench.core.events import NO_EVENTS, Events
from earbench.runner import Case
from earbench.runs import CaseRecord
from earbench.scoring import Corpus, Recording

SUITE = """
tools:
  t: {executable: printf, command: ["start,end,label\\\\n0.01,0.04,owl\\\\n"]}
test_suites:
  s: {include_tests: [{from: labels.csv, audio: audio, exhaustive: true}]}
"""
COUNT, PORTION = 60, 7


@pytest.fixture
def suite(tmp_path, monkeypatch):
    """The tool finds the call of every third recording."""
    monkeypatch.setattr("earbench.runner.job._MOST_CASES_HELD", PORTION)
    monkeypatch.setattr("earbench.scoring.corpus._GATHERED_AT_ONCE", PORTION)
    monkeypatch.setattr("earbench.runs.cases.SMALL_BYTES", 0)
    monkeypatch.setattr("earbench.runs.store.SMALL_BYTES", 0)
    (tmp_path / "audio").mkdir()
    rows = ["file,start,end,label"]
    for number in range(COUNT):
        soundfile.write(tmp_path / "audio" / f"{number:02}.wav", np.zeros(8000), 8000)
        rows.append(f"{number:02}.wav,{'0.7,0.9' if number % 3 else '0.01,0.04'},owl")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    (tmp_path / "suite.yml").write_text(SUITE)
    return tmp_path / "suite.yml"


def assert_right(run):
    assert [(case.file, case.status) for case in run.cases] == [
        (f"audio/{number:02}.wav", "failed" if number % 3 else "passed") for number in range(COUNT)
    ]
    recall = next(x for x in run.measurements if x.metric == "recall")
    assert (run.status, recall.value) == ("failed", pytest.approx(1 / 3))


def alive(kind):
    return sum(type(each) is kind for each in gc.get_objects())


def test_only_a_portion_of_the_cases_is_in_memory(suite, request):
    # This hides the objects of earlier tests, which would be gone through at every look.
    gc.freeze()
    request.addfinalizer(gc.unfreeze)
    before, held = alive(Case) + alive(CaseRecord), []

    def look(done, total):
        held.append(alive(Case) + alive(CaseRecord) - before)

    assert_right(run_suite(suite, jobs=2, progress=look))
    assert PORTION <= max(held) < COUNT / 2


def test_a_resumed_run_keeps_each_finished_case_in_its_place(suite):
    def interrupt(done, total):
        if done > COUNT / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_suite(suite, jobs=2, progress=interrupt)
    before = {case.id: case.timing for case in find_run("last").cases}
    run = run_suite(suite, jobs=2, resume=True)
    assert_right(run)
    assert COUNT / 2 < len(before) < COUNT
    assert before.items() <= {case.id: case.timing for case in run.cases}.items()


@pytest.mark.parametrize("count", [0, 3, 4, 5, 30])
def test_a_corpus_gathered_in_parts_equals_one_gathered_at_once(count, monkeypatch):
    monkeypatch.setattr("earbench.scoring.corpus._GATHERED_AT_ONCE", 4)
    rng = random.Random(count)

    def events():
        starts = [rng.random() for _ in range(rng.randrange(3))]
        return Events.from_columns(start=starts, label=[rng.choice("ab") for _ in starts])

    def plain(corpus):
        sides = corpus.truth, corpus.found, corpus.unjudged
        placed = [x and (x.events.to_json(), x.recording.tolist()) for x in sides]
        return corpus.names, placed, corpus.duration.tolist(), corpus.exhaustive, corpus.annotated

    recordings = [
        Recording(
            str(number),
            events(),
            events(),
            rng.random(),
            rng.choice([True] * 9 + [None]),
            rng.choice([None, (0.0, rng.random())]),
            events() if number > 8 else NO_EVENTS,
        )
        for number in range(count)
    ]
    assert plain(Corpus.of_many(iter(recordings))) == plain(Corpus.of(recordings))
