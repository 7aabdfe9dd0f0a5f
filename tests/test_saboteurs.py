"""Tools that are broken on purpose must not look as good as the sound tool that they come from.

Each goes through every mode, a suite's verdict, a sweep and the gate, with 1, 5 and 50 recordings.
To add one, write a function from the sound tool's events to its own, and list it in `SABOTEURS`.
Where a mode cannot see a fault by definition, `BLIND` says why, and the test checks that it is so.
Identifiers go through the two fingerprinting benchmarks and the gate in the same way.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest
import soundfile
from suite_kit import value, write, write_suite

from earbench import score_baf, score_pexeso
from earbench.commands.compare import compare
from earbench.commands.shared.placement import Placement
from earbench.commands.shared.suite_cases import make_cases
from earbench.commands.shared.suite_scores import measure_suites
from earbench.commands.suites.test import RunSuiteOptions, load_suite_file, run_cases, start_run
from earbench.core.events import Event, Events
from earbench.errors import EarbenchError, ExitCode
from earbench.runner.recordings import Prepared
from earbench.runner.verdict import judge_case
from earbench.runs import CLEAN, Problem, RunStore
from earbench.tools.tool import Output
from earbench.tools.wrapper import Wrapper

RATE, SECONDS, FRAME = 400, 30, 40
PITCH = {"owl": 50, "frog": 100, "wren": 150}
LABELS = list(PITCH)


def calls(number):
    """Four calls of two species, early in a recording that is otherwise quiet."""
    starts = [1.2 + 3 * turn + number % 4 / 10 for turn in range(4)]
    return [(x, x + 0.4, LABELS[(number + turn // 3) % 3]) for turn, x in enumerate(starts)]


@cache
def listen(content):
    """The sound tool: it reports each tone that stands out from its recording."""
    frames = np.frombuffer(content).reshape(-1, FRAME)
    spectrum = np.abs(np.fft.rfft(frames))
    found = []
    for label, hertz in PITCH.items():
        is_on = spectrum[:, hertz * FRAME // RATE] > 10 * np.median(spectrum) + 0.5
        edges = np.flatnonzero(np.diff(is_on, prepend=False, append=False)) * FRAME / RATE
        found += [Event(a, b, label=label, score=0.9) for a, b in edges.reshape(-1, 2)]
    return found


def always_on(events, number):
    return [Event(0, SECONDS, label=label, score=0.9) for label in LABELS]


def at_random(events, number):
    rng = np.random.default_rng(number)
    starts, labels = rng.uniform(0, SECONDS - 1, 6), rng.permutation(LABELS * 2).tolist()
    return [
        Event(x, x + 0.4, label=label, score=rng.uniform(0.5, 1))
        for x, label in zip(starts, labels, strict=True)
    ]


def crash_on_a_tenth(events, number):
    if number % 10 == 0:
        raise RuntimeError("out of memory")
    return events


def in_time(change):
    return lambda events, _: [replace(x, start=change(x.start), end=change(x.end)) for x in events]


SABOTEURS = {
    "always on": always_on,
    "silent": lambda events, _: [],
    "random": at_random,
    "shifted by a second": in_time(lambda seconds: seconds + 1),
    "labels shuffled": lambda events, _: [
        replace(x, label=LABELS[LABELS.index(x.label) - 1]) for x in events
    ],
    "one label lost": lambda events, _: [x for x in events if x.label != "frog"],
    "doubled": lambda events, _: events * 2,
    "in milliseconds": in_time(lambda seconds: seconds * 1000),
    "in minutes": in_time(lambda seconds: seconds / 60),
    "crashing": crash_on_a_tenth,
}
TOOLS = {
    "sound": lambda events, _: events,
    "stuck on in noise": lambda events, number: events or always_on(events, number),
    **SABOTEURS,
}
MODES = {
    "overlap": {},
    "iou": {"iou": 0.5},
    "event": {"mode": "event"},
    "segment": {"mode": "segment"},
    "onset": {"mode": "onset"},
    "psds": {"mode": "psds"},
    "clip": {"mode": "clip", "threshold": 0.5},
}
BLIND = {
    ("overlap", "doubled"): "every detection that overlaps a call is right",
    ("segment", "doubled"): "a segment is marked or it is not",
    ("psds", "doubled"): "each detection is judged by how much of it is true",
    ("clip", "doubled"): "a clip has a label or it does not",
    ("clip", "shifted by a second"): "times are ignored",
    ("clip", "in milliseconds"): "times are ignored",
    ("clip", "in minutes"): "times are ignored",
}
SWEEP = "noise:snr_db=10,-30"


@dataclass(frozen=True, eq=False)
class InProcess(Wrapper):
    """Runs in the test's own process, since starting hundreds of workers would take minutes."""

    sabotage: object

    def definition(self):
        return {"kind": "python", "entry": self.name}

    def set_up(self, workspace):
        return self

    def run(self, clips, workspace):
        return [self._output(clip.path) for clip in clips]

    def _output(self, path):
        heard = listen(soundfile.read(path)[0].tobytes())
        try:
            return Output(Events.of(self.sabotage(heard, int(path.stem))))
        except RuntimeError as error:
            return Output(error=Problem("tool", str(error)))


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    time = np.arange(RATE * SECONDS) / RATE
    for number in range(50):
        samples = np.zeros(len(time))
        for start, end, label in calls(number):
            during = slice(round(start * RATE), round(end * RATE))
            samples[during] = 0.5 * np.sin(2 * np.pi * PITCH[label] * time[during])
        soundfile.write(folder / f"{number}.wav", samples, RATE)
    return folder


def load(recordings, count, scoring):
    """Load a suite of all tools, on the first few recordings, with a sweep."""
    rows = [f"{n}.wav,{a},{b},{label}" for n in range(count) for a, b, label in calls(n)]
    write(recordings / "truth.csv", "\n".join(["file,start,end,label", *rows]))
    # These only give the tools their names.
    tools = {name: {"executable": "true"} for name in TOOLS}
    more = {"include_tests": ["truth.csv"], "scoring": {**scoring, "exhaustive": True}}
    path = write_suite(recordings, tools, [], **more)
    loaded = load_suite_file(path, RunStore(recordings / "home"), conditions=[SWEEP])
    [suite] = loaded.suites
    tools = {InProcess(tool, TOOLS[tool.name]): task for tool, task in suite.tools.items()}
    suite = replace(suite, parts=[replace(suite.parts[0], tools=tools)])
    loaded = replace(loaded, suites=[suite])
    return loaded, start_run(loaded, RunSuiteOptions(path, jobs=1))


@pytest.fixture(scope="module")
def outputs(recordings):
    """Run each tool once on all the audio. Clip mode keeps its results whatever their times."""
    loaded, run = load(recordings, 50, MODES["clip"])
    options = RunSuiteOptions(loaded.path, jobs=1)
    run = run_cases(loaded, make_cases(loaded), run, RunStore(recordings / "home"), options)
    return {(case.tool, case.file, case.condition): case for case in run.cases}


def judged_run(recordings, outputs, count, scoring):
    """Give the tools' results their verdicts and scores, as a suite with this scoring does."""
    loaded, run = load(recordings, count, scoring)
    records = []
    for case in make_cases(loaded):
        record = outputs[case.tool.name, case.file, case.condition]
        if case.condition == CLEAN:
            output = Output(record.found, error=record.error)
            record = judge_case(case, Prepared(record.audio), output)
        records.append(record)
    run.cases = records
    measure_suites(loaded.suites, run, run.cases, placement=Placement(), seed=0)
    run.conclude()
    return run, loaded.suites[0].parts[0].task.swept_metrics()[0].name


def clean_runs(run):
    """Split the results on clean audio into a run for each tool."""
    runs = {tool: replace(run, measurements=[], details=[], cases=[]) for tool in TOOLS}
    for part in ("measurements", "details"):
        for item in getattr(run, part):
            if item.where.get("condition") == CLEAN:
                getattr(runs[item.where["tool"]], part).append(item)
    for tool in TOOLS:
        runs[tool].cases = run.cases.where(tool=tool, condition=CLEAN)
    return runs


def gate(before, after, metric):
    options = {"metric": metric, "fail_on_regression": True, "primary_only": True}
    return compare(before, after, **options).exit_code


@pytest.mark.parametrize("count", [1, 5, 50])
@pytest.mark.parametrize("mode", MODES)
def test_no_saboteur_scores_as_well_or_passes(recordings, outputs, mode, count):
    run, headline = judged_run(recordings, outputs, count, MODES[mode])
    clean = clean_runs(run)

    # By its definition, top-1 is right if any one label of a clip is. So F1 judges these clips.
    metric = "f1" if mode == "clip" else None

    def is_perfect(tool, **where):
        return value(run, metric or headline, tool=tool, **where) == pytest.approx(1)

    def looks_sound(tool):
        return {
            "scores as well": is_perfect(tool, condition=CLEAN),
            "scores as well in mild noise": is_perfect(tool, strength=10),
            "passes the suite": all(x.exit_code == ExitCode.OK for x in clean[tool].cases),
            "passes the gate": gate(clean["sound"], clean[tool], metric) == ExitCode.OK,
        }

    assert all(looks_sound("sound").values())
    chance = value(run, "chance_f1", tool="sound", condition=CLEAN)
    assert value(run, "f1", tool="always on", condition=CLEAN) <= chance + 1e-12
    unexpected = [
        (tool, way, is_so)
        for tool in SABOTEURS
        for way, is_so in looks_sound(tool).items()
        if is_so != ((mode, tool) in BLIND)
    ]
    assert unexpected == []

    breaks = {
        x.where["tool"]: x.data["breaking_points"][0] for x in run.details if x.kind == "sweep"
    }
    for tool in ("always on", "silent"):
        assert breaks[tool]["reason"].startswith("the clean score is")
    # The score of a detector that sticks on stays well above zero, and it has broken all the same.
    for tool in ("sound", "stuck on in noise"):
        if (mode, count) == ("clip", 1):
            # One clip's own label is the commonest, so nothing beats chance.
            assert breaks[tool]["reason"].startswith("the clean score is")
        else:
            assert -30 < breaks[tool]["strength"] < 10


def chunks(number):
    """Two tracks in a query: the reference, the query, and a start and an end in each."""
    return [(f"track{(number + x) % 7}", f"q{number}", 30, 40, 20 * x, 20 * x + 10) for x in (1, 2)]


def each_match(change):
    return lambda rows, _: [change(*row) for row in rows]


IDENTIFIER_SABOTEURS = {
    "always on": lambda _, n: [(f"track{x}", f"q{n}", 0, 90, 0, 90) for x in range(7)],
    "silent": lambda rows, _: [],
    "wrong track": each_match(lambda track, *rest: (f"{track}b", *rest)),
    "late": each_match(lambda *row: (*row[:4], row[4] + 5, row[5] + 5)),
    "wrong place in the track": each_match(lambda *row: (*row[:2], 0, 10, *row[4:])),
    "times swapped": each_match(lambda *row: (*row[:2], *row[4:], *row[2:4])),
    "only the first second": each_match(lambda *row: (*row[:3], row[2] + 1, row[4], row[4] + 1)),
    "in milliseconds": each_match(lambda *row: (*row[:2], *(1000 * x for x in row[2:]))),
    "no times in the track": each_match(lambda *row: (*row[:2], "", "", *row[4:])),
    "stops at the first track": lambda rows, _: rows[:1],
    "skips a tenth": lambda rows, number: rows if number % 10 else [],
    "hears music in talk": lambda rows, n: [*rows, ("track0", f"talk{n}", 0, 10, 0, 10)],
    "doubled": lambda rows, _: rows * 2,
}
BLIND_BENCHMARKS = {
    ("pexeso", "doubled"): "a second is covered or it is not",
    ("baf", "doubled"): "a right second counts once for each match on it",
    ("baf", "wrong place in the track"): "times in the reference are ignored",
    ("baf", "no times in the track"): "times in the reference are ignored",
}


@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize("mode", ["pexeso", "baf"])
def test_no_broken_identifier_scores_as_well_or_passes(tmp_path, mode, count):
    scorer = {"pexeso": score_pexeso, "baf": score_baf}[mode]
    headline = {"pexeso": "length_f_score", "baf": "seconds_f1"}[mode]
    header = "reference_id,query_id,reference_begin,reference_end,query_begin,query_end"

    def table(name, change):
        rows = (",".join(map(str, row)) for n in range(count) for row in change(chunks(n), n))
        return write(tmp_path / name, "\n".join([header, *rows]))

    truth = table("truth.csv", TOOLS["sound"])
    sound = scorer(truth, [table("found.csv", TOOLS["sound"])])

    def looks_sound(change):
        run = scorer(truth, [table("found.csv", change)])
        figures = {x.metric: x.value for x in run.measurements}
        try:
            passes = gate(sound, run, None) == ExitCode.OK
        except EarbenchError:
            passes = False
        return figures.get(headline) == 1, passes

    assert looks_sound(TOOLS["sound"]) == (True, True)
    found = {name: looks_sound(change) for name, change in IDENTIFIER_SABOTEURS.items()}
    assert found == {name: ((mode, name) in BLIND_BENCHMARKS,) * 2 for name in found}
