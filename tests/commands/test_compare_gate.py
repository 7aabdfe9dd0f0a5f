"""The gate of `compare --fail-on-regression`: what fails it, what passes, and what it refuses."""

import itertools
import json

import numpy as np
import pytest
from cli_kit import run_here
from suite_kit import write, write_audio, write_suite

from earbench import compare_distance
from earbench.commands.compare import compare
from earbench.commands.compare.gate import read_max_drop
from earbench.commands.compare.significance import sign_flip_p_value
from earbench.commands.score.run import score
from earbench.commands.suites.test import run_suite
from earbench.core.details.summary import declare
from earbench.core.measurements import Detail, Measurement
from earbench.core.metrics import Ratio
from earbench.core.ratios import measure_ratios
from earbench.errors import EarbenchError
from earbench.report import render
from earbench.report.comparison import render_comparison_text
from earbench.runs import new_run
from earbench.scoring import score_counts

NOISE = {"condition": "noise", "strength": 0}


@pytest.fixture(autouse=True)
def outside_the_repository(tmp_path, monkeypatch):
    """A run that is made in a git repository asks git for its commit, which takes time."""
    monkeypatch.chdir(tmp_path)


def run_of(*subjects, kind="score"):
    """A run from pairs of a `where` and {label: hits in each recording}, of ten calls each."""
    run = new_run(kind, "simulation", {})
    for where, hits in subjects:
        rows = [
            (f"{at}.wav", label, hit, 10 - hit, 0)
            for label, counts in hits.items()
            for at, hit in enumerate(counts)
        ]
        scores = score_counts(rows, where={"tool": "t", **where})
        run.measurements += scores.measurements
        run.details += scores.details
    run.status = "passed"
    return run


def run_of_rows(hits, calls, false):
    """A run of one label, with the same number of calls and false alarms in each recording."""
    rows = [(str(at), "owl", hit, calls - hit, false) for at, hit in enumerate(hits)]
    run, scores = run_of(), score_counts(rows, where={"tool": "t"})
    run.measurements, run.details = scores.measurements, scores.details
    return run


def owls(*hits):
    return run_of(({}, {"owl": hits}))


def gate(before, after, **options):
    return compare(before, after, fail_on_regression=True, **options)


def failures(comparison):
    return [x.where for x in comparison.requirements if not x.passed]


def test_the_exact_p_value_is_that_of_every_choice_of_signs():
    effects = np.random.default_rng(0).normal(1, 1, 11)
    sums = np.array(list(itertools.product([1, -1], repeat=11))) @ effects
    expected = np.mean(np.abs(sums) >= abs(effects.sum()) - 1e-9)
    assert sign_flip_p_value(effects) == pytest.approx(expected)


@pytest.mark.parametrize(("recordings", "lost"), [(1, 1), (5, 5), (6, 1), (50, 5), (50, 7)])
def test_a_collapse_fails_however_few_recordings_it_is_in(recordings, lost):
    sound, broken = owls(*[10] * recordings), owls(*[0] * lost, *[10] * (recordings - lost))
    assert gate(sound, broken).exit_code == 1
    assert gate(broken, sound).exit_code == 0


def test_a_slight_gain_elsewhere_does_not_hide_a_collapse():
    assert gate(owls(10, 10, 10, 10, 10, 9), owls(0, 0, 0, 0, 0, 10)).exit_code == 1
    # The same among 30 recordings, of 100 calls each.
    broken = run_of_rows([0] * 3 + [91, 89, 91] * 9, 100, 0)
    assert gate(run_of_rows([90] * 30, 100, 0), broken).exit_code == 1


def test_a_large_gain_in_one_of_a_few_recordings_does_not_hide_a_collapse_either():
    assert gate(owls(10, 10, 10, 10, 10, 5), owls(0, 0, 0, 0, 0, 10)).exit_code == 1
    assert gate(owls(10, 10, 10, 10, 10, 7, 7), owls(1, 1, 1, 1, 1, 10, 10)).exit_code == 1


def test_the_interval_of_a_difference_in_f1_stays_between_minus_one_and_one():
    assert compare(owls(10, 10), owls(1, 0)).measurements[0].interval[0] == -1


def test_max_drop_is_a_share_of_the_value_and_applies_only_without_a_test():
    # Recall goes from 0.50 to 0.48, which is 4% of its value.
    before, after = owls(5, 5, 5, 5, 5), owls(5, 5, 5, 5, 4)
    codes = [gate(before, after, metric="recall", max_drop=x).exit_code for x in (0.03, 0.04)]
    assert codes == [1, 0]
    assert gate(owls(*[5] * 10), owls(*[3, 6] * 5)).exit_code == 0


def test_only_recordings_that_change_the_figure_count_as_differing():
    before, after = run_of_rows([10] * 30, 10, 1), run_of_rows([0] * 3 + [10] * 27, 10, 0)
    comparison = gate(before, after, metric="recall", primary_only=True)
    assert (comparison.exit_code, comparison.details[0].data["figures"][0]["differing"]) == (1, 3)


def test_one_lost_label_among_hundreds_fails_and_is_named():
    rng = np.random.default_rng(0)
    before, after = ({f"bird {at}": rng.binomial(10, 0.7, 20) for at in range(200)} for _ in "ab")
    after["bird 7"] = [0] * 20
    comparison = gate(run_of(({}, before)), run_of(({}, after)), primary_only=True)
    assert failures(comparison) == [{"tool": "t", "label": "bird 7"}]


@pytest.mark.parametrize("recordings", [1, 5])
def test_a_label_lost_in_all_of_a_few_recordings_fails_though_another_gains(recordings):
    before = run_of(({}, {"wren": [7] * recordings, "thrush": [2] * recordings}))
    after = run_of(({}, {"wren": [9] * recordings, "thrush": [0] * recordings}))
    comparison = gate(before, after)
    assert failures(comparison) == [{"tool": "t", "label": "thrush"}]
    assert "no longer found" in render_comparison_text(comparison)


@pytest.mark.parametrize(
    ("recordings", "before", "after", "code"),
    [
        (30, [5] * 4, [0] * 4, 1),
        (30, [1] * 2, [0] * 2, 0),
        (5, [10] * 5, [1] * 5, 1),
        (5, [10] * 5, [9] * 5, 0),
        (1, [1], [0], 0),
    ],
)
def test_a_label_in_too_few_recordings_fails_if_many_calls_are_lost(
    recordings, before, after, code
):
    runs = (run_of(({}, {"wren": [9] * recordings, "thrush": x})) for x in (before, after))
    assert gate(*runs, max_drop=1).exit_code == code


def test_a_lost_label_fails_a_gate_on_precision_too():
    runs = (run_of(({}, {"wren": [9] * 12, "thrush": [hits] * 12})) for hits in (5, 0))
    assert failures(gate(*runs, metric="precision")) == [{"tool": "t", "label": "thrush"}]


def test_labels_that_cannot_be_significant_do_not_make_the_others_stricter():
    rare = {f"bird {at}": [5] * 7 for at in range(50)}
    changed = {name: [5] * 6 + [7] for name in rare}
    before = run_of(({}, rare | {"owl": [10] * 7}))
    after = run_of(({}, changed | {"owl": [0] * 7}))
    assert failures(gate(before, after)) == [{"tool": "t", "label": "owl"}]


@pytest.mark.parametrize("recordings", [5, 30])
def test_every_shared_condition_gates_unless_some_are_named(recordings):
    good, bad = {"owl": [9] * recordings}, {"owl": [0] * 3 + [9] * (recordings - 3)}
    others = (
        ({}, good),
        ({"condition": "noise", "strength": 20}, good),
        ({"condition": "mp3"}, good),
    )
    before = run_of(*others, (NOISE, good), ({"condition": "reverb"}, good))
    after = run_of(*others, (NOISE, bad))
    assert failures(gate(before, after)) == [{"tool": "t", **NOISE}]
    for named in ("noise", "noise:snr_db=0", "Noise:snr_db=20,0"):
        assert gate(before, after, conditions=[named]).exit_code == 1
    for named in ("clean", "mp3", "noise:snr_db=20"):
        assert gate(before, after, conditions=[named]).exit_code == 0
    with pytest.raises(EarbenchError, match="share no 'reverb'"):
        gate(before, after, conditions=["reverb"])


def test_the_luck_of_one_call_at_the_harsh_end_of_a_sweep_passes():
    clean = ({}, {"owl": [9] * 30})
    before = run_of(clean, (NOISE, {"owl": [1, 1] + [0] * 28}))
    assert gate(before, run_of(clean, (NOISE, {"owl": [0, 1] + [0] * 28}))).exit_code == 0


def test_equal_systems_seldom_fail_with_labels_and_conditions():
    rng = np.random.default_rng(0)
    failed = 0
    for _ in range(30):
        ease = rng.beta(4, 2, (2, 3, 20))
        runs = (
            run_of(*zip(({}, NOISE), (dict(zip("abc", x, strict=True)) for x in hits), strict=True))
            for hits in rng.binomial(10, ease, (2, *ease.shape))
        )
        failed += gate(*runs, primary_only=True).exit_code
    assert failed <= 3


@pytest.mark.parametrize(
    ("after", "message"),
    [
        ([({"suite": "a"}, {"owl": [5] * 9, "wren": [5] * 9})], "results that the other run lacks"),
        ([({"suite": x}, {"owl": [5] * 8, "wren": [5] * 8}) for x in "ab"], "'8.wav'"),
        ([({"suite": x}, {"owl": [5] * 9}) for x in "ab"], "truth that was judged is not"),
    ],
)
def test_a_run_that_lacks_part_of_the_baseline_cannot_pass(after, message):
    before = run_of(*(({"suite": x}, {"owl": [5] * 9, "wren": [5] * 9}) for x in "ab"))
    with pytest.raises(EarbenchError, match=message):
        gate(before, run_of(*after))
    assert compare(before, run_of(*after)).exit_code == 0


def test_a_looser_rule_of_scoring_cannot_pass():
    before, after = owls(5, 5), owls(9, 9)
    before.settings = {"rules": {"": {"collar": 0.2}}}
    after.settings = {"rules": {"": {"collar": 2, "reach": 5}}}
    with pytest.raises(EarbenchError, match=r"collar went from 0\.2 to 2"):
        gate(before, after)


CALLS = [f"{name}.wav,{at},{at + 0.5},owl" for name in "ab" for at in (1, 2)]
TRUTHS = {
    "a call is deleted": (CALLS[1:], False),
    "a call is added": ([*CALLS, "a.wav,3,3.5,owl"], False),
    "a call is moved": (["a.wav,1.2,1.5,owl", *CALLS[1:]], False),
    "a call is renamed": (["a.wav,1,1.5,wren", *CALLS[1:]], False),
    "a call is deleted and a recording added": ([*CALLS[1:], "c.wav,1,2,owl"], False),
    "a recording is added": ([*CALLS, "c.wav,1,2,owl"], True),
    "it is only written differently": ([x.replace("owl", "Owl") for x in CALLS[::-1]], True),
}


@pytest.mark.parametrize("change", TRUTHS)
@pytest.mark.parametrize("kind", ["score", "test"])
def test_a_changed_truth_is_refused_and_one_with_more_recordings_is_not(tmp_path, kind, change):
    found = write(tmp_path / "found.csv", "\n".join(["file,start,end,label", *CALLS]))
    for name in "abc":
        write_audio(tmp_path / f"{name}.wav", seconds=4)
    tools = {"t": {"executable": "printf", "command": ["1\\t1.5\\towl\\n"]}}
    suite = write_suite(tmp_path, tools, [], include_tests=["truth.csv"])

    def run(rows):
        truth = write(tmp_path / "truth.csv", "\n".join(["file,start,end,label", *rows]))
        return score(truth, [found]) if kind == "score" else run_suite(suite)

    rows, is_same = TRUTHS[change]
    before, after = run(CALLS), run(rows)
    assert ("The truth changed" in render_comparison_text(compare(before, after))) != is_same
    if is_same:
        assert gate(before, after).exit_code == 0
    else:
        with pytest.raises(EarbenchError, match="not the same in both runs"):
            gate(before, after)


def test_without_calls_false_alarms_gate_in_place_of_f1():
    few, many = run_of_rows([0] * 8, 0, 1), run_of_rows([0] * 8, 0, 9)
    assert (gate(few, many).exit_code, gate(many, few).exit_code) == (1, 0)


def ratio_run(metrics, *, kind="test", names="{}.wav", where=(), **counts):
    """A run as a task makes it that declares only ratios. The first is the headline."""
    run, where = new_run(kind, "simulation", {}), {"tool": "t", **dict(where)}
    rows = [dict(zip(counts, row, strict=True)) for row in zip(*counts.values(), strict=True)]
    found = measure_ratios(metrics, [(names.format(at), x) for at, x in enumerate(rows)], where)
    run.measurements = [x for x in found if isinstance(x, Measurement)]
    run.details = [x for x in found if isinstance(x, Detail)]
    run.details.append(declare(metrics, where, headline=metrics[0].name))
    run.status = "passed"
    return run


def declared(name, better="higher", **more):
    return Ratio(name, name, None, better, numerator=name, denominator="count", **more)


@pytest.mark.parametrize(
    ("metric", "sound", "broken"),
    [
        (declared("accuracy"), [10] * 5, [1] * 5),
        (declared("accuracy"), [10] * 5 + [5], [0] * 5 + [10]),
        (declared("misses", "lower"), [0] * 5 + [5], [10] * 5 + [0]),
        (declared("wer", "lower", scale="count"), [11] * 5 + [16], [25] * 5 + [11]),
        (declared("wer", "lower", scale="count"), [1] * 30, [14] * 3 + [1] * 27),
    ],
)
def test_any_declared_ratio_gates_on_a_few_recordings(metric, sound, broken):
    before, after = (
        ratio_run([metric], **{metric.name: x, "count": [10] * len(x)}) for x in (sound, broken)
    )
    assert [gate(*x).exit_code for x in ((before, after), (after, before))] == [1, 0]
    difference = (sum(broken) - sum(sound)) / (10 * len(sound))
    assert compare(before, after).measurements[0].value == pytest.approx(difference)


def test_runs_of_different_commands_are_compared_in_the_headline_that_they_share():
    pitch, level, count = declared("pitch"), declared("level"), [10] * 8
    where, names = {"suite": "s"}, "references/{}.wav"
    suite = ratio_run(
        [pitch, level], names=names, where=where, pitch=count, level=[9] * 8, count=count
    )
    renamed = Ratio("level", "level", None, "higher", numerator="right", denominator="frames")
    folder = ratio_run([renamed], kind="loudness", right=[4] * 8, frames=count)
    [figure] = gate(suite, folder).details[0].data["figures"]
    assert (figure["metric"], figure["change"], figure["recordings"]) == ("level", "worse", 8)
    assert gate(folder, suite).exit_code == 0
    with pytest.raises(EarbenchError, match="do not measure the same thing"):
        compare(folder, ratio_run([pitch], kind="pitch", pitch=count, count=count))


def test_too_few_timed_rounds_are_refused_whichever_way_the_time_went():
    def timed(rounds, seconds):
        time = declared("wall_s", "lower", role="cost", scale="positive")
        return ratio_run([time], wall_s=seconds + np.arange(rounds) / 100, count=[1] * rounds)

    for seconds in (0.5, 1, 3):
        with pytest.raises(EarbenchError, match="too few timed rounds"):
            gate(timed(10, 1), timed(5, seconds))
    assert [gate(timed(10, 1), timed(6, seconds)).exit_code for seconds in (0.5, 3)] == [0, 1]


def test_an_identifier_that_matches_everything_fails():
    def identifier(tpr, tnr):
        rates = [declared("tpr", role="guard"), declared("tnr", role="guard")]
        return ratio_run(rates, tpr=[tpr] * 30, tnr=[tnr] * 30, count=[1] * 30)

    assert gate(identifier(0.9, 1), identifier(1, 0)).exit_code == 1


def test_a_case_that_newly_crashes_fails_even_if_it_had_nothing_to_find(tmp_path):
    for name, labels in (("a", "0.1\t0.2\towl\n"), ("b", "")):
        write_audio(tmp_path / f"{name}.wav")
        write(tmp_path / f"{name}.txt", labels)
    tools = (
        {"t": {"executable": "sh", "command": ["-c", script, "{source}"]}}
        for script in ("true", 'case "$0" in *b.wav) exit 1;; esac')
    )
    tables = [{"from": "*.txt"}]
    runs = [run_suite(write_suite(tmp_path, x, [], include_tests=tables)) for x in tools]
    assert [case.file for case in runs[1].cases if case.error] == ["b.wav"], runs[1].cases[0].error
    assert (gate(*runs).exit_code, gate(*reversed(runs)).exit_code) == (1, 0)


def test_every_view_gives_the_verdict_that_the_tables_support():
    before = run_of(({}, {"wren": [7] * 12, "thrush": [2] * 12}))
    after = run_of(({}, {"wren": [9] * 12, "thrush": [0] * 12}))
    comparison = gate(before, after)
    verdict = "Worse for 1 label. This is a regression."
    assert render_comparison_text(comparison).endswith(verdict + "\n")
    for view in ("markdown", "html"):
        assert verdict in render(comparison, view).decode()
    data = json.loads(render(comparison, "json"))["details"][0]["data"]
    lost = [(x["metric"], x["where"]["label"]) for x in data["figures"] if x["regression"]]
    assert (data["gate"], lost) == ("failed", [("f1", "thrush")])


def test_the_command_takes_max_drop_as_a_percentage_or_a_share(tmp_path):
    for name, run in (("a", owls(10, 10)), ("b", owls(10, 9))):
        write(tmp_path / f"{name}.json", json.dumps(run.to_json()))
    words = "compare", "a.json", "b.json", "--fail-on-regression", "--condition", "clean"
    assert "tell, but over --max-drop" in run_here(*words, "--max-drop", "0.02", code=1).stdout
    assert run_here(*words, "--max-drop", "5%").stdout.endswith("No regression.\n")
    with pytest.raises(EarbenchError, match="such as 5%"):
        read_max_drop("5")


def test_distances_between_paired_sets_have_narrow_intervals_and_are_tested(tmp_path):
    rng = np.random.default_rng(0)
    sources = rng.normal(0, 3, (20, 1, 6)) + rng.normal(size=(20, 30, 6))
    sets = {"ref": sources, "good": sources + rng.normal(0.2, 0.1, sources.shape)}
    sets |= {"twin": sources + rng.normal(0.2, 0.1, sources.shape), "bad": sources + 0.6}
    for folder, arrays in (*sets.items(), ("renamed", sets["good"])):
        (tmp_path / folder).mkdir()
        for at, array in enumerate(arrays):
            np.save(tmp_path / folder / f"{'other' * (folder == 'renamed')}{at}.npy", array)
    outputs = [tmp_path / name for name in ("good", "twin", "bad", "renamed")]
    run = compare_distance(tmp_path / "ref", outputs)
    for metric in ("fad", "kad"):
        found = {x.where["tool"]: x for x in run.measurements if x.metric == metric}
        assert found["good"].value == pytest.approx(found["renamed"].value)
        assert 5 * np.ptp(found["good"].interval) < np.ptp(found["renamed"].interval)
        for other, change in (("bad", "worse"), ("twin", "unclear")):
            comparison = gate(run, run, tools=("good", other), metric=metric, primary_only=True)
            assert comparison.details[0].data["figures"][0]["change"] == change
            assert comparison.exit_code == (change == "worse")
