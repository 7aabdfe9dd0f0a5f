"""Tools that are broken on purpose must not look as good as the sound tool that they come from.

Each goes through every mode, a suite's verdict, a sweep and the gate, with 1, 5 and 50 recordings.
To add one, write a function from the sound tool's events to its own, and list it in `SABOTEURS`.
Where a mode cannot see a fault by definition, `BLIND` says why, and the test checks that it is so.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest
import soundfile
from suite_kit import value, write, write_suite

from earbench.errors import ExitCode
from earbench.events import NO_EVENTS, Event, Events
from earbench.experiments.cases import make_cases
from earbench.experiments.compare import compare
from earbench.experiments.test import load_suite_file, run_cases, start_run
from earbench.runs import Problem, RunStore
from earbench.scoring import headline_metric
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
            return Output(NO_EVENTS, error=Problem("tool", str(error)))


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


def run_tools(folder, recordings, count, scoring, sabotages, conditions=()):
    """Run a suite of the sound tool and some others, and return the run."""
    rows = [f"{n}.wav,{a},{b},{label}" for n in range(count) for a, b, label in calls(n)]
    write(folder / "truth.csv", "\n".join(["file,start,end,label", *rows]))
    for number in range(count):
        (folder / f"{number}.wav").symlink_to(recordings / f"{number}.wav")
    sabotages = {"sound": lambda events, _: events, **sabotages}
    # These only give the tools their names.
    tools = {name: {"executable": "true"} for name in sabotages}
    more = {"include_tests": ["truth.csv"], "scoring": {**scoring, "exhaustive": True}}
    store = RunStore()
    loaded = load_suite_file(write_suite(folder, tools, [], **more), store, conditions=conditions)
    [suite] = loaded.suites
    suite = replace(suite, tools=[InProcess(tool, sabotages[tool.name]) for tool in suite.tools])
    loaded = replace(loaded, suites=[suite])
    run = start_run(loaded, {"jobs": 1, "cache": False, "seed": 0}, ())
    return run_cases(loaded, make_cases(loaded), run, store, None), headline_metric(suite.scoring)


def gate(run, tool, metric=None):
    options = {"metric": metric, "fail_on_regression": True, "primary_only": True}
    return compare(run, run, tools=("sound", tool), **options).exit_code


def verdict(run, tool):
    return max(case.exit_code for case in run.cases if case.tool == tool)


@pytest.mark.parametrize("count", [1, 5, 50])
@pytest.mark.parametrize("mode", MODES)
def test_no_saboteur_scores_as_well_or_passes(tmp_path, recordings, mode, count):
    run, headline = run_tools(tmp_path, recordings, count, MODES[mode], SABOTEURS)

    # By its definition, top-1 is right if any one label of a clip is. So F1 judges these clips.
    metric = "f1" if mode == "clip" else None

    def looks_sound(tool):
        return {
            "scores as well": value(run, metric or headline, tool=tool) == pytest.approx(1),
            "passes the suite": verdict(run, tool) == ExitCode.OK,
            "passes the gate": gate(run, tool, metric) == ExitCode.OK,
        }

    assert all(looks_sound("sound").values())
    assert value(run, "f1", tool="always on") <= value(run, "chance_f1", tool="sound") + 1e-12
    unexpected = [
        (tool, way, is_so)
        for tool in SABOTEURS
        for way, is_so in looks_sound(tool).items()
        if is_so != ((mode, tool) in BLIND)
    ]
    assert unexpected == []


@pytest.mark.parametrize(
    ("mode", "count"),
    [
        ("overlap", 1),
        ("iou", 1),
        ("event", 1),
        ("onset", 1),
        ("psds", 1),
        ("clip", 5),
        ("segment", 5),
        ("overlap", 50),
    ],
)
def test_no_saboteur_looks_sound_in_a_sweep(tmp_path, recordings, mode, count):
    sabotages = {name: x for name, x in SABOTEURS.items() if (mode, name) not in BLIND}
    sabotages["stuck on in noise"] = lambda events, number: events or always_on(events, number)
    run, _ = run_tools(tmp_path, recordings, count, MODES[mode], sabotages, [SWEEP])
    breaks = {
        x.where["tool"]: x.data["breaking_points"][0] for x in run.details if x.kind == "sweep"
    }
    # The score of a detector that sticks on stays well above zero, and it has broken all the same.
    for tool in ("sound", "stuck on in noise"):
        assert -30 < breaks[tool]["strength"] < 10
    assert breaks["always on"]["reason"].startswith("the clean score is")
    in_mild_noise = {tool: value(run, "f1", tool=tool, strength=10) for tool in breaks}
    assert {tool for tool, f1 in in_mild_noise.items() if f1 == 1} == {"sound", "stuck on in noise"}
