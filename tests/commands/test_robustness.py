import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from cli_kit import run_here
from identifier_kit import RATE, exact_tool, tune, write_music
from suite_kit import lines_of, value, wait_until, write

from earbench.commands.compare import compare, find_run
from earbench.commands.identifiers.robustness.run import run_robustness
from earbench.errors import EarbenchError, ToolError


def tool_file(folder, **tools):
    return str(write(folder / "tools.yml", json.dumps({"tools": tools})))


def split_of(run):
    return next(detail.data for detail in run.details if detail.kind == "split")


def shell(query):
    return {"store": ["sh", "-c", "echo {source} >> {index}/all"], "query": ["sh", "-c", query]}


def test_the_command_with_olafs_defaults_on_a_small_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_music(tmp_path / "music", 6)
    done = run_here("robustness", "music", "--jobs", 1, "--format", "json", "--report", "r.html")
    assert "Scaled down to 2 positives, 2 negatives, 2 distractors" in done.stderr
    figures = json.loads(done.stdout)["measurements"]
    rates = {m["where"]["condition"]: m for m in figures if m["metric"] == "tpr"}
    assert list(rates) == ["clean", "flanger", "bandpass", "chorus", "echo"]
    assert rates["clean"]["value"] == 1
    assert rates["clean"]["interval"][0] < 0.5
    assert "position error" in (tmp_path / "r.html").read_text()


def test_tools_whose_answers_are_known_get_their_true_rates(tmp_path):
    music = write_music(tmp_path / "music", 9)
    tools = tool_file(
        tmp_path,
        exact=exact_tool(tmp_path),
        stubborn=shell(r": {source}; printf '0\t1\t'; head -n 1 {index}/all"),
        broken=shell(": {source}; exit 1"),
    )
    run = run_robustness(music, tools=[tools], positives=6, conditions=["gain:-3,-6"], negatives=3)

    def figures(tool, *metrics, **where):
        return [value(run, x, tool=tool, **({"condition": "clean"} | where)) for x in metrics]

    assert figures("exact", "tpr", "tnr", "positives", "negatives") == [1, 1, 6, 3]
    assert figures("exact", "position_error_s")[0] < 0.001
    assert figures("exact", "tpr", "tnr", condition="gain", strength=-3) == [0, 1]
    assert figures("stubborn", "true_positives", "wrong_track", "tpr", "tnr") == [1, 5, 1 / 6, 0]
    assert figures("broken", "tpr", "tnr", "errors") == [0, 0, 9]
    assert run.exit_code == 3
    change = compare(run, run, tools=("exact", "broken")).details[0].data["figures"][0]
    assert (change["metric"], change["difference"], change["change"]) == ("tpr", -1, "worse")


def test_copies_stay_on_one_side_and_count_as_right_answers(tmp_path):
    music = write_music(tmp_path / "music", 4)
    for number in range(4):
        soundfile.write(music / f"other {number}.ogg", 0.5 * tune(number)[RATE // 3 :], RATE)
    for seed in range(3):
        run = run_robustness(music, conditions=[], seed=seed, jobs=1, positives=5)
        split = split_of(run)
        stored = {name[-5] for name in split["positives"] + split["distractors"]}
        assert split["negatives"]
        assert stored.isdisjoint(name[-5] for name in split["negatives"])
        assert (value(run, "tpr"), value(run, "tnr")) == (1, 1)


def test_silence_and_bad_files_are_passed_over_and_the_seed_decides_the_rest(tmp_path):
    music = tmp_path / "music"
    music.mkdir()
    for number in range(3):
        sound = np.concatenate([np.zeros(60 * RATE), tune(number, 5), np.zeros(30 * RATE)])
        soundfile.write(music / f"{number}.flac", sound, RATE)
    soundfile.write(music / "silent.wav", np.zeros(30 * RATE), RATE)
    write(music / "bad.mp3", "no sound")

    def excerpts(**options):
        run = run_robustness(music, conditions=[], query_seconds=3, queries_per_track=3, **options)
        assert all(name in " ".join(run.warnings) for name in ("silent.wav", "bad.mp3"))
        return [case.excerpt for case in run.cases if case.step == "query"]

    drawn = excerpts(jobs=1)
    assert len(drawn) == 6
    assert all(start > 59.5 and end < 65.5 for start, end in drawn)
    assert excerpts(jobs=2) == drawn != excerpts(seed=1)


def test_temporary_audio_goes_as_the_run_does_and_after_ctrl_c(tmp_path):
    write_music(tmp_path / "music", 6)
    scratch, log = tmp_path / "scratch", tmp_path / "log"
    scratch.mkdir()
    count = f": {{source}}; find {scratch} -name '*.wav' | wc -l >> {log}"
    tools = tool_file(tmp_path, t=shell(f"{count}; [ $(wc -l < {log}) -lt 8 ] || sleep 100"))
    command = [sys.executable, "-m", "earbench", "robustness", "music", "--tool", tools, "--jobs=2"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(scratch)},
        # A shell starts its background jobs deaf to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        wait_until(lambda: len(lines_of(log)) >= 8)
        run.send_signal(signal.SIGINT)
    assert run.returncode == 130
    assert max(map(int, lines_of(log))) <= 2
    assert not list(scratch.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse some of these names")
def test_answers_find_their_tracks_whatever_those_are_called(tmp_path):
    music = write_music(tmp_path / "music", 4)
    names = ["a/x.wav", "b/x.wav", '-y, "z" $(é).wav', os.fsdecode(b"l\xe9tin.wav")]
    for number, name in enumerate(names):
        (music / name).parent.mkdir(exist_ok=True)
        (music / f"tune {number}.wav").rename(music / name)
    tool = exact_tool(tmp_path, result_regex=r"^0,[\d.]+,(?P<label>.+),[\d.]+$")
    script = tmp_path / "exact.py"
    script.write_text(script.read_text().replace("os.path.basename(path)", "path"))
    tools = [tool_file(tmp_path, t=tool)]
    run = run_robustness(music, tools=tools, conditions=[], positives=4)
    assert value(run, "true_positives") == 4


def test_mistakes_are_found_before_any_work(tmp_path):
    music = write_music(tmp_path / "music", 2, seconds=2)
    with pytest.raises(EarbenchError, match="Did you mean 'olaf'"):
        run_robustness(music, tools=["olav"])
    with pytest.raises(EarbenchError, match="lower --query-seconds"):
        run_robustness(music)
    with pytest.raises(EarbenchError, match="no such folder"):
        run_robustness(tmp_path / "absent")
    with pytest.raises(ToolError, match="no such program"):
        run_robustness(
            music, tools=[tool_file(tmp_path, t={"preset": "olaf", "executable": "./x"})]
        )


@pytest.mark.parametrize("change", [None, "tool", "store"])
def test_resuming_keeps_the_answers_that_still_hold(tmp_path, change):
    music, log = write_music(tmp_path / "music", 4), tmp_path / "queries"
    tool = shell(rf": {{source}}; echo >> {log}; printf '0\t1\t'; head -n 1 {{index}}/all")
    tool["store"][2] += f"; test ! -e {tmp_path}/full"
    options = {"tools": [tool_file(tmp_path, t=tool)], "conditions": ["gain:-3"], "jobs": 1}

    def interrupt(done, total):
        if len(lines_of(log)) >= 4 and total - done < 6:
            raise KeyboardInterrupt

    options |= {"positives": 2, "negatives": 2}
    if change == "store":
        write(tmp_path / "full", "")
    with pytest.raises(KeyboardInterrupt):
        run_robustness(music, progress=interrupt, **options)
    earlier = find_run()
    answered = sum(case.step == "query" for case in earlier.cases)
    assert 0 < answered < 8
    if change == "tool":
        tool["query"][2] += " # changed"
        tool_file(tmp_path, t=tool)
    (tmp_path / "full").unlink(missing_ok=True)
    log.unlink()
    resumed = run_robustness(music, resume=True, **options)
    assert len(lines_of(log)) == (8 if change else 8 - answered)
    assert (resumed.id, len(find_run().cases)) == (earlier.id, 10)
    whole = run_robustness(music, **options)
    figures = [
        [m for m in x.measurements if m.metric != "realtime_factor"] for x in (resumed, whole)
    ]
    assert figures[0] == figures[1]
