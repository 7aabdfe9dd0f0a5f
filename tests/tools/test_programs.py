import json
import shutil
import subprocess

import pytest
from suite_kit import (
    PYTHON,
    counts,
    is_alive,
    lines_of,
    statuses,
    value,
    write,
    write_audio,
    write_program,
    write_suite,
)

from earbench.commands.suites.test import run_suite
from earbench.errors import EarbenchError
from earbench.tools.programs.command import Command

OWL = [{"label": "owl", "time": [1, 2]}]
ODD_NAMES = ["a b;$(touch pwned)'.wav", "-v.wav", '`touch pwned`"{source}.wav', "é\\n*.wav"]


def run_script(folder, script, names=("a.wav",), expect=OWL, **tool):
    for seed, name in enumerate(names):
        write_audio(folder / "audio" / name, seed=seed)
    write_program(folder / "tool.sh", script)
    tool = {"executable": "./tool.sh", "command": "{source} {output} {ConfigDir}"} | tool
    return run_suite(write_suite(folder, {"t": tool}, [{"file": "audio/**", "expect": expect}]))


@pytest.mark.parametrize(
    ("script", "tool"),
    [
        (r"printf '1\t2\towl\n'", {}),
        (r"echo chatter; printf '1\t2\towl\n' >&2", {"result_stream": "stderr"}),
        ("""echo '{"Event Start Seconds": 1, "end_offset": 2, "Species Name": "owl"}'""", {}),
        (
            r"printf 't0;t1;what\n1;2;owl\n'",
            {"columns": {"start": "t0", "end": "t1", "label": "what"}},
        ),
        ("""echo '[{"start": 1, "end": 2}]'""", {"label": "owl"}),
        (
            r"mkdir -p a/b; printf '5\t6\tx\n' > 1.TXT; "
            r"printf '1\t2\towl\n' > $2/a/b/2.txt; echo x > 3.log",
            {"result_pattern": "*.txt"},
        ),
        (
            "echo 'heard OWL from 1.0 to 2.0'",
            {"result_regex": r"heard (?P<label>\w+) from (?<start>\S+) to (?P<end>\S+)"},
        ),
    ],
)
def test_ways_of_giving_results(tmp_path, script, tool):
    assert run_script(tmp_path, script, **tool).status == "passed"
    assert run_script(tmp_path, script, expect=[{"label": "wren"}], **tool).status == "failed"


def test_no_result_file_is_no_events_with_a_warning(tmp_path):
    run = run_script(tmp_path, "", expect=[{"segment_with": "no_events"}], result_pattern="*.csv")
    assert run.status == "passed"
    assert "no result file" in run.cases[0].warnings[0]


@pytest.mark.parametrize(("content", "status"), [(r"1\t2\towl\n", "error"), ("done", "passed")])
def test_events_that_the_pattern_misses_are_not_taken_for_silence(tmp_path, content, status):
    script, expect = f"printf '{content}' > $2/a.txt", [{"segment_with": "no_events"}]
    run = run_script(tmp_path, script, expect=expect, result_pattern="*.csv")
    assert run.cases[0].status == status


def test_placeholders(tmp_path):
    write_audio(tmp_path / "a.wav")
    write_program(tmp_path / "tool.sh", f'printf "%s\\n" "$PWD" "$@" > {tmp_path}/words')
    command = "{SOURCE} {output} {tempdir} {ConfigDir} --m={model} {flags:unquoted} {{x}}"
    command += " {source:unquoted} {level}"
    tool = {"executable": "tool.sh", "command": command, "config": {"level": "0.50", "model": "x"}}
    configs = {"t": {"model": "{ConfigDir}/my model", "flags": "-a 'b c'", "source": "ignored"}}
    run_suite(write_suite(tmp_path, {"t": tool}, [{"file": "a.wav"}], tool_configs=configs))
    here, *words = lines_of(tmp_path / "words")
    audio = str(tmp_path / "a.wav")
    model = f"--m={tmp_path}/my model"
    assert words == [audio, here, here, str(tmp_path), model, "-a", "b c", "{x}", audio, "0.50"]


@pytest.mark.parametrize(
    "tool",
    [
        {"executable": "cmp", "command": "{source} {source}"},
        {"executable": "sh", "command": ["-c", "cd {ConfigDir}; test -f {source}"]},
        {
            "executable": "bash",
            "command": ["-ec", "cd {ConfigDir}; test -f \"{source}\" -a -f '{source}'"],
        },
    ],
)
def test_a_file_name_is_only_a_name(tmp_path, tool):
    run = run_script(tmp_path, "", ODD_NAMES, [], **tool)
    assert list(statuses(run).values()) == ["passed"] * len(ODD_NAMES)
    assert not list(tmp_path.rglob("pwned"))


@pytest.mark.parametrize("redirect", ["", ">&2"])
def test_version_pattern(tmp_path, redirect):
    script = f"echo 'Tool version 20.11.3' {redirect}"
    run = run_script(
        tmp_path, script, expect=[], result_pattern="*.csv", version_pattern=r"version ([\d.]+)"
    )
    assert run.cases[0].tool_version == "20.11.3"


@pytest.mark.parametrize(
    ("fault", "message", "tool"),
    [
        ("exit 7", "exited with code 7", {}),
        ("kill -SEGV $$", "killed by signal 11", {}),
        ("sleep 600", "timed out after 2 s", {"timeout": 2}),
        ("yes", "flooded", {"max_output_mb": 1}),
        ("yes >&2", "flooded", {"max_output_mb": 1}),
        ("yes > big", "flooded", {"max_output_mb": 1}),
        ("echo 'Something went wrong'; exit", "cannot be read", {}),
        ("head -c 300 $0; head -c 999 $1; exit", "cannot be read", {}),
        (r"printf '2\t1\towl\n'; exit", "cannot be read", {}),
    ],
)
def test_a_broken_case_is_alone_and_its_truth_is_missed(tmp_path, fault, message, tool):
    script = f"case $1 in *bad.wav) echo last words >&2; {fault};; esac; printf '1\\t2\\towl\\n'"
    run = run_script(tmp_path, script, ["a.wav", "bad.wav", "c.wav"], **tool)
    assert list(statuses(run).values()) == ["passed", "error", "passed"]
    broken = run.cases[1]
    assert message in broken.error.message
    assert broken.error.stderr == "last words" or fault == "yes >&2"
    assert "tool.sh" in broken.command
    assert (run.exit_code, counts(run)) == (3, (2, 1, 0))
    assert value(run, "realtime_factor") is None


def test_a_crash_does_not_pass_no_events(tmp_path):
    run = run_script(tmp_path, "exit 1", expect=[{"segment_with": "no_events"}])
    assert (run.cases[0].status, run.cases[0].counts["segments"]["tn"]) == ("error", 0)


@pytest.mark.parametrize("ending", ["sleep 600", "sleep 0.3"])
def test_the_whole_process_tree_is_ended(tmp_path, ending):
    script = f"""
        sleep 600 & echo $! >> $3/pids
        (setsid sleep 600 >/dev/null 2>&1 & echo $! >> $3/pids)
        {ending}
    """
    run_script(tmp_path, script, expect=[], timeout=2)
    assert [is_alive(pid) for pid in lines_of(tmp_path / "pids")] == [False, False]


def test_an_absent_program_and_a_relative_script_get_advice(tmp_path):
    absent = run_script(tmp_path, "", executable="no-such-detector")
    relative = run_script(tmp_path, "", executable="sh", command="tool.sh {source}")
    assert "cannot start no-such-detector" in absent.cases[0].error.message
    assert "write {ConfigDir}/tool.sh" in relative.cases[0].error.message


def test_a_program_runs_in_a_suite_with_metadata(tmp_path):
    write_audio(tmp_path / "a.wav")
    write(tmp_path / "sites.csv", "file,site\na.wav,creek\n")
    tools, keys = {"t": {"executable": "true"}}, {"metadata": "sites.csv", "by": ["site"]}
    assert run_suite(write_suite(tmp_path, tools, [{"file": "a.wav"}], **keys)).status == "passed"


def test_a_program_that_takes_the_output_folder_for_a_file_gets_advice(tmp_path):
    run = run_script(tmp_path, "", executable="tee", command="{output}")
    assert "{output} is a folder" in run.cases[0].error.message


def test_bad_audio_is_named_and_the_rest_go_on(tmp_path):
    write(tmp_path / "audio" / "empty.wav", "")
    write(tmp_path / "audio" / "text.wav", "not audio at all")
    run = run_script(tmp_path, r"printf '1\t2\towl\n'")
    assert list(statuses(run).values()) == ["passed", "error", "error"]
    assert all(case.file in case.error.message for case in run.cases[1:])
    assert (run.exit_code, counts(run)) == (2, (1, 2, 0))


EACH_TO_A_FILE = r"""
    echo start >> $3/starts
    for path in "$1"/*; do
        case $path in *bad.wav) exit 1;; esac
        printf '1\t2\t%s\n' "$(cksum < "$path")" > "$2/${path##*/}.txt"
    done
"""
ALL_IN_A_TABLE = r"""
    echo start >> $3/starts
    printf 'file\tstart\tend\tlabel\n'
    for path in "$1"/*; do printf '%s\t1\t2\t%s\n' "$path" "$(cksum < "$path")"; done
"""


@pytest.mark.parametrize(
    ("script", "tool"), [(EACH_TO_A_FILE, {"result_pattern": "*.txt"}), (ALL_IN_A_TABLE, {})]
)
def test_per_folder_starts_once_and_gives_each_recording_its_own_results(tmp_path, script, tool):
    names = ["north/0500.wav", "south/0500.wav", "0500.flac", "-v.wav", "a b;$(x)'.wav"]
    run = run_script(tmp_path, script, names, [], per="folder", **tool)
    assert lines_of(tmp_path / "starts") == ["start"]
    assert len(run.cases) == len(names)
    for case in run.cases:
        checksum = subprocess.run(
            ["cksum"], input=(tmp_path / case.file).read_bytes(), capture_output=True
        )
        assert list(case.found.label) == [checksum.stdout.decode().strip()]


def test_per_folder_singles_out_the_recording_that_breaks_it(tmp_path):
    names = [*(f"{number}.wav" for number in range(15)), "bad.wav"]
    run = run_script(tmp_path, EACH_TO_A_FILE, names, [], per="folder", result_pattern="*.txt")
    assert [case.file for case in run.cases if case.error] == ["audio/bad.wav"]
    assert len(lines_of(tmp_path / "starts")) == 9


def test_per_folder_refuses_results_that_name_no_recording(tmp_path):
    run = run_script(tmp_path, r"printf '1\t2\towl\n'", ["a.wav", "b.wav"], per="folder")
    assert all("names the file" in case.error.message for case in run.cases)


def test_peak_memory_is_the_programs_own(tmp_path):
    write_audio(tmp_path / "a.wav")
    tools = {
        "small": {"executable": "true"},
        "large": {"executable": PYTHON, "command": ["-c", "x = b'x' * 200_000_000"]},
    }
    suite = write_suite(tmp_path, tools, [{"file": "a.wav"}], require={"peak_rss_mb": "<100"})
    run = run_suite(suite)
    assert value(run, "peak_rss_mb", tool="small") < 10
    assert 200 < value(run, "peak_rss_mb", tool="large") < 230
    assert [requirement.passed for requirement in run.requirements] == [True, False]


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_ffmpegs_silencedetect_through_a_regex(events_data, tmp_path):
    tool = {
        "executable": "ffmpeg",
        "command": "-nostats -i {source} -af silencedetect=n=-35dB:d=0.2 -f null -",
        "result_stream": "stderr",
        "result_regex": r"silence_end: (?P<end>[\d.]+) \| silence_duration: (?P<duration>[\d.]+)",
        "version_pattern": r"ffmpeg version (\S+)",
    }
    audio = str(events_data / "audio" / "spinetail" / "spinetail.wav")
    tests = [{"file": audio, "expect": [{"time": [3.098, 5.398]}]}]
    [case] = run_suite(write_suite(tmp_path, {"t": tool}, tests)).cases
    recorded = (events_data / "detector_output" / "spinetail.ffmpeg_silencedetect.log").read_text()
    assert (case.status, len(case.found)) == ("passed", recorded.count("silence_end"))
    assert case.tool_version


def test_saved_results_are_joined_by_name_and_garbage_stays_with_its_recording(tmp_path):
    for name in "abcd":
        write_audio(tmp_path / f"{name}.wav")
    write(tmp_path / "out" / "b.BirdNET.results.txt", "1\t2\towl\n")
    write(tmp_path / "out" / "a.wav.json", json.dumps([{"start": 5, "end": 6, "label": "owl"}]))
    write(tmp_path / "out" / "c.json", "[{")
    run = run_suite(
        write_suite(tmp_path, {"t": {"results": "out"}}, [{"file": "*.wav", "expect": OWL}])
    )
    assert list(statuses(run).values()) == ["failed", "passed", "error", "failed"]
    assert "no saved result" in run.cases[3].warnings[0]


def test_saved_results_are_not_pooled_across_sites_or_counted_twice(tmp_path):
    for site, label in (("north", "owl"), ("south", "frog")):
        write_audio(tmp_path / "audio" / site / "0500.wav")
        write(tmp_path / "out" / site / "all.csv", f"file,start,end,label\n0500.wav,1,2,{label}\n")
    suite = write_suite(tmp_path, {"t": {"results": "out"}}, [{"file": "audio/**"}])
    assert [list(case.found.label) for case in run_suite(suite).cases] == [["owl"], ["frog"]]
    shutil.copy(tmp_path / "out" / "north" / "all.csv", tmp_path / "out" / "north" / "copy.csv")
    assert [list(case.found.label) for case in run_suite(suite).cases] == [["owl"], ["frog"]]
    write(tmp_path / "out" / "north" / "copy.csv", "file,start,end,label\n0500.wav,1.5,2,owl\n")
    with pytest.raises(EarbenchError, match="count twice"):
        run_suite(suite)


@pytest.mark.parametrize("shell", [["sh"], ["bash"], ["busybox", "sh"]], ids=str)
@pytest.mark.parametrize(
    "script",
    [
        "printf %s {source}",
        'printf %s "{source}"',
        "printf %s '{source}'",
        r": \'; printf %s {source}",
        ": \"'\" '\"' a#'b'; printf %s {source}",
        "# it's a comment\nprintf %s {source}",
        'printf %s "$(printf %s {source})"',
        "printf %s \"$(printf %s '{source}')\"",
        "printf %s \"`printf %s '{source}'`\"",
        "tr -d \"'\\n\" >/dev/null <<END\nit's\nEND\nprintf %s '{source}'",
        "sed 1d <<END\nit's\n{source}\nEND",
    ],
)
def test_an_odd_name_arrives_whole_anywhere_in_a_script(shell, script):
    name = "/a  b;$(x)'\"*.wav"
    words = Command.parse(None, [*shell, "-c", script], {}).fill(
        source=name, folder="", config_dir=""
    )
    assert subprocess.check_output(words, text=True).rstrip("\n") == name
