"""What `robustness` asks of a tool: queries of several lengths, which give nothing away."""

import json
import re
import struct
from itertools import pairwise
from pathlib import Path

import pytest
from identifier_kit import write_music
from suite_kit import lines_of, value, write
from typer.testing import CliRunner

from earbench.cli.identifiers import app
from earbench.commands.compare import compare
from earbench.commands.identifiers.robustness.run import run_robustness
from earbench.commands.identifiers.scale.run import run_scale
from earbench.errors import EarbenchError
from earbench.report.overview import overview
from earbench.report.sections.sweeps import sections as sweep_sections
from earbench.report.terminal import render_text

STORE = ["sh", "-c", "echo {source} >> {index}/all"]
# None of these hears anything.
CHEATS = {
    # It looks for a track's name in the query's path and content, and in its own environment.
    "by_name": """
        name=$({ echo "$1"; env; cat "$1"; } | grep -ao 'tune [0-9]')
        [ -z "$name" ] || grep "$name" all || true""",
    # It takes the first half of the queries for the positives.
    "by_turn": 'echo >> turns; [ "$(wc -l < turns)" -gt 12 ] || head -n 1 all',
}


def tools_file(folder, scripts):
    tools = {
        name: {
            "store": STORE,
            "query": ["sh", str(write(folder / f"{name}.sh", script)), "{source}"],
            "result_regex": "(?P<label>.+)",
        }
        for name, script in scripts.items()
    }
    return [str(write(folder / "tools.yml", json.dumps({"tools": tools})))]


@pytest.fixture
def music(tmp_path):
    return write_music(tmp_path / "music", 8, seconds=3)


@pytest.mark.slow
def test_tools_that_cheat_gain_nothing(tmp_path, music):
    options = {"positives": 4, "negatives": 4, "query_seconds": 1, "jobs": 1}
    tools = tools_file(tmp_path, CHEATS)
    run = run_robustness(music, tools=tools, conditions=["gain:-3,-6"], **options)
    assert run.exit_code == 0
    asked = run.cases.where(step="query")
    assert not any(len(case.found) for case in asked.where(tool="by_name"))
    turns = list(asked.where(tool="by_turn"))
    guessed = [case.test for case in turns if len(case.found)]
    assert (len(guessed), set(guessed)) == (12, {"positive", "negative"})
    # Nor does a degraded query follow its clean one, whose answer a tool might repeat.
    assert sum(a.file == b.file for a, b in pairwise(turns)) < 6


@pytest.mark.parametrize("command", ["robustness", "scale"])
def test_a_query_is_bare_sound_under_a_name_like_any_other(tmp_path, command):
    music, log = write_music(tmp_path / "music", 2, seconds=2), tmp_path / "log"
    for track in music.iterdir():
        tag = b"LIST" + struct.pack("<I", 20) + b"INFOINAM" + struct.pack("<I", 8) + b"a title\0"
        body = track.read_bytes()[8:] + tag
        track.write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)
    tools = tools_file(tmp_path, {"spy": f'echo "$1" >> {log}; cp "$1" {tmp_path}'})
    if command == "scale":
        run_scale(music, tools=tools, start=2, queries=2)
    else:
        run_robustness(music, tools=tools, conditions=["gain:-3"], query_seconds=1, jobs=1)
    paths = [Path(line) for line in lines_of(log)]
    assert len({path.name for path in paths}) == len(paths) > 2
    for path in paths:
        assert re.fullmatch(r"\d+/query-[0-9a-f]{16}\.wav", "/".join(path.parts[-2:]))
        content = (tmp_path / path.name).read_bytes()
        assert content[36:44] == b"data" + struct.pack("<I", len(content) - 44)


def sweep_of_lengths(tmp_path, lengths, conditions):
    """Its tool names the one stored track if a query is longer than 1.5 s."""
    music = write_music(tmp_path / "music", 1, seconds=5)
    tools = tools_file(tmp_path, {"t": '[ "$(wc -c < "$1")" -lt 24000 ] || cat all'})
    return run_robustness(music, tools=tools, query_seconds=lengths, conditions=conditions, jobs=1)


def test_lengths_are_a_sweep_under_each_condition(tmp_path):
    run = sweep_of_lengths(tmp_path, [2, 0.5, 4, 1, 2], ["speed:1.1,2"])
    assert run.settings["query_seconds"] == [0.5, 1, 2, 4]

    def rates(**where):
        return [value(run, "tpr", query_seconds=x, **where) for x in (0.5, 1, 2, 4)]

    assert rates(condition="clean") == rates(condition="speed", strength=1.1) == [0, 0, 1, 1]
    assert rates(condition="speed", strength=2) == [0, 0, 0, 1]
    assert {x.value for x in run.measurements if x.metric == "positives"} == {1}
    assert value(run, "breaking_point", condition="clean") == 1.5
    assert value(run, "breaking_point", condition="speed", strength=2) == 3
    assert value(run, "breaking_point", condition="speed", query_seconds=2) == pytest.approx(1.55)
    text = " ".join(render_text(run).split())
    assert "t speed 2× 0.5 s 0.000" in text
    assert "t speed, 2× query_seconds TPR 1.000 3 " in text
    assert "t speed, 2 s factor TPR 1.000 1.55 " in text
    assert overview(run)[0].startswith("t, 4 s has TPR 1.000")
    [section] = sweep_sections(run)
    assert {"clean: length sweep", "speed, 2×: length sweep", "speed, 4 s sweep"} < {
        chart.title for chart in section.blocks
    }
    gating = [x for x in compare(run, run).details[0].data["figures"] if x["primary"]]
    assert sorted(x["where"]["query_seconds"] for x in gating) == [0.5, 1, 2, 4]


def test_a_sweep_has_the_queries_that_each_length_has_alone(tmp_path):
    both, *alone = (sweep_of_lengths(tmp_path, x, []) for x in ([1, 2], 1, [2]))

    def excerpts(*runs):
        return sorted(case.excerpt for run in runs for case in run.cases.where(step="query"))

    assert excerpts(both) == excerpts(*alone)
    assert [run.settings["query_seconds"] for run in alone] == [1, 2]
    assert not any("query_seconds" in x.where for run in alone for x in run.measurements)


@pytest.mark.parametrize("lengths", [[], [1, 0], [1, float("nan")], -1])
def test_lengths_must_be_above_zero(tmp_path, lengths):
    with pytest.raises(EarbenchError, match="above 0"):
        run_robustness(tmp_path, query_seconds=lengths)


@pytest.mark.slow
def test_the_flag_takes_lengths_with_commas(tmp_path):
    write_music(tmp_path / "music", 1, seconds=2)
    words = [
        "robustness",
        str(tmp_path / "music"),
        "--condition=clean",
        "--jobs=1",
        "--format=json",
    ]
    done = CliRunner().invoke(app, [*words, "--query-seconds", "0.5, 1"])
    [sweep] = [x["data"] for x in json.loads(done.stdout)["details"] if x["kind"] == "sweep"]
    assert (sweep["parameter"], len(sweep["points"])) == ("query_seconds", 2)
    refused = CliRunner().invoke(app, [*words, "--query-seconds", "1;2"])
    assert "such as 1,2.5,10" in str(refused.exception)
