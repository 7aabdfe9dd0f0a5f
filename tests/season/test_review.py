"""`earbench review`: the real server, and its page in a real browser."""

import csv
import http.client
import io
import json
import subprocess
import sys
from urllib.parse import urlsplit

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect
from suite_kit import lines_of, write, write_audio, write_suite

from earbench import read_annotations, run_suite
from earbench.commands.calibrate.verdicts import read_verdicts
from earbench.commands.review.run import ReviewOptions, open_review
from earbench.errors import EarbenchError

HOSTILE = "<img src=x onerror=window.hacked=1>"


class Server:
    def __init__(self, folder, words):
        command = [sys.executable, "-m", "earbench", "review", *words]
        self.process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)
        self.address = self.process.stdout.readline().strip()
        assert self.address.startswith("http://127.0.0.1:")

    def ask(self, path, body=None, query=None, **headers):
        url = urlsplit(self.address)
        connection = http.client.HTTPConnection(url.netloc)
        method, body = ("GET", None) if body is None else ("POST", json.dumps(body))
        connection.request(method, f"{path}?{url.query if query is None else query}", body, headers)
        response = connection.getresponse()
        answer = response.status, response.read()
        connection.close()
        return answer

    def items(self, label=0):
        return json.loads(self.ask(f"/labels/{label}")[1])

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


@pytest.fixture
def review(tmp_path):
    servers = []

    def start(*words):
        servers.append(Server(tmp_path, words or ["found.csv", "--audio", "audio"]))
        return servers[-1]

    yield start
    for server in servers:
        server.kill()


@pytest.fixture(autouse=True)
def detections(tmp_path):
    """Each second of the recording has its own pitch, and a detection whose score rises with it."""
    (tmp_path / "audio").mkdir()
    hertz = np.repeat(500 + 50 * np.arange(60), 8000)
    soundfile.write(
        tmp_path / "audio/a.flac", 0.1 * np.sin(2 * np.pi * np.cumsum(hertz) / 8000), 8000
    )
    rows = [f"a.flac,{at},{at + 1},owl,{(at + 1) / 61:.3f},=plot{at}" for at in range(60)]
    rows += [f"a.flac,{at},{at + 1},{HOSTILE},0.5," for at in range(2)]
    write(tmp_path / "found.csv", "\n".join(["file,start,end,label,score,plot", *rows]))


@pytest.fixture
def open_page(browser):
    troubles, tabs = [], []

    def open_at(server, **options):
        tabs.append(tab := browser.new_page(**options))
        tab.on("pageerror", troubles.append)
        own = (server.address.partition("?")[0], "blob:", "data:")
        tab.on("request", lambda x: x.url.startswith(own) or troubles.append(x.url))
        tab.goto(server.address)
        return tab

    yield open_at
    for tab in tabs:
        tab.close()
    assert troubles == []


def saved(folder):
    return list(csv.DictReader(lines_of(folder / "verdicts.csv")))


def press(tab, key, heard):
    tab.keyboard.press(key)
    expect(tab.locator("#progress")).to_contain_text(f"{heard} of ")


def test_the_sample_is_seeded_and_spread_over_the_scores(review, tmp_path):
    words = ["found.csv", "--audio", "audio", "--per-label", "10", "--seed", "1"]
    served = review(*words, "--verdicts", "served.csv").items()
    assert sorted(int(float(x["start"]) // 6) for x in served) == list(range(10))
    for seed in (0, 1):
        with opened(tmp_path, per_label=10, seed=seed) as session:
            assert (session.queues[0].drawn == [x["id"] for x in served]) == (seed == 1)


def test_a_clip_is_the_right_stretch_and_can_be_slowed(review):
    server = review()
    item = next(x for x in server.items() if float(x["start"]) == 30)
    for slow in (1, 10):
        query = f"{urlsplit(server.address).query}&slow={slow}"
        samples, rate = soundfile.read(
            io.BytesIO(server.ask(f"/items/{item['id']}/sound", query=query)[1])
        )
        assert len(samples) == pytest.approx(3 * slow * rate, rel=0.01)
        middle = np.array_split(samples, 3)[1]
        assert np.abs(np.fft.rfft(middle)).argmax() * rate / len(middle) == pytest.approx(
            2000 / slow, 0.01
        )


def test_only_the_holder_of_the_address_is_answered(review):
    server = review("found.csv", "--audio", "audio", "--per-label", "5")
    item = server.items()[0]["id"]
    for path in ("/", "/labels", f"/items/{item}/sound"):
        assert server.ask(path)[0] == 200
        assert (
            server.ask(path, query="")[0]
            == server.ask(path, query="token=é".encode().hex())[0]
            == 403
        )
        assert server.ask(path, Host="rebound.invalid")[0] == 400
    assert server.ask(f"/items/{item}/verdict", {"verdict": "right"}, query="token=x")[0] == 403
    undrawn = min(set(range(60)) - {x["id"] for x in server.items()})
    for path in (f"/items/{undrawn}/sound", "/audio/a.flac", "/../found.csv"):
        assert server.ask(path)[0] == 404
    assert server.ask(f"/items/{item}/verdict", {"verdict": "perhaps"})[0] == 422
    assert server.ask(f"/items/{item}/verdict", {"verdict": 1})[0] == 400


def test_a_kill_loses_no_verdict(review, earbench, tmp_path):
    server = review()
    judged = server.items()[:3]
    for item in judged:
        assert (
            server.ask(f"/items/{item['id']}/verdict", {"verdict": "wrong", "note": "=1+1"})[0]
            == 200
        )
    assert "Another review" in earbench("review", "found.csv", "--audio", "audio", code=2).stderr
    server.kill()
    assert [(x["start"], x["plot"], x["verdict"], x["note"]) for x in saved(tmp_path)] == [
        (x["start"], f"'=plot{float(x['start']):.0f}", "wrong", "'=1+1") for x in judged
    ]
    assert [(x["verdict"], x["note"]) for x in review().items()[:4]] == [
        *[("wrong", "=1+1")] * 3,
        ("", ""),
    ]


def test_another_table_is_not_taken_for_the_verdicts(earbench, tmp_path):
    write(tmp_path / "verdicts.csv", "my,own\n1,2\n")
    assert (
        "not a file of verdicts"
        in earbench("review", "found.csv", "--audio", "audio", code=2).stderr
    )
    assert lines_of(tmp_path / "verdicts.csv") == ["my,own", "1,2"]


def opened(folder, source="found.csv", verdicts="verdicts.csv", **more):
    options = ReviewOptions(
        str(folder / source), audio=folder / "audio", verdicts=folder / verdicts, **more
    )
    return open_review(options, pytest.fail)


def test_someone_elses_verdicts_are_not_taken_for_the_listeners(tmp_path):
    write(tmp_path / "old.csv", "file,start,end,label,score,Verdict,note\na.flac,0,1,owl,0.5,1,far")
    with opened(tmp_path, "old.csv") as session:
        assert "verdict" not in session.cells(0)
        session.judge(0, "wrong")
    [row] = saved(tmp_path)
    assert (row["earlier_Verdict"], row["earlier_note"], row["verdict"]) == ("1", "far", "wrong")
    [judged] = read_verdicts([tmp_path / "verdicts.csv"], {}, pytest.fail)
    assert judged.verdict == "wrong"
    with (
        pytest.raises(EarbenchError, match="another review's verdicts"),
        opened(tmp_path, "verdicts.csv", "second.csv"),
    ):
        pass


def test_verdicts_that_were_edited_by_hand(tmp_path):
    header = "file,start,end,low,high,label,score,verdict,note\n"
    path = write(tmp_path / "verdicts.csv", header + "a.flac,0,1,,,owl,0.016,Yes\na.flac,1,2")
    with opened(tmp_path) as session:
        assert session.calibration(session.queues[0]).right == 1
        # The next verdict would write the file again, without this remark.
        write(path, header + "a.flac,0,1,,,owl,0.016,right,,a pair")
        with pytest.raises(EarbenchError, match="line 2: 'a pair' has no column"):
            session.judge(1, "right")
    assert path.read_text().endswith("a pair")


def test_a_whole_review_by_keyboard(review, open_page, tmp_path):
    server = review()
    tab, items = open_page(server), server.items()
    expect(tab.locator("#question")).to_have_text("owl?")
    press(tab, "1", 1)
    assert [x["verdict"] for x in saved(tmp_path)] == ["right"]
    tab.wait_for_function("() => sound.currentTime > 0")
    press(tab, "u", 0)
    assert saved(tmp_path) == []
    tab.keyboard.press("n")
    tab.keyboard.type("2 birds\n")
    press(tab, "3", 1)
    tab.keyboard.press("4")
    tab.keyboard.type("wren")
    press(tab, "Enter", 2)
    assert [(x["verdict"], x["heard_as"], x["note"]) for x in saved(tmp_path)] == [
        ("unsure", "", "2 birds"),
        ("wrong", "wren", ""),
    ]
    tab.reload()
    expect(tab.locator("#progress")).to_contain_text("2 of 60")
    expect(tab.locator("#facts")).to_contain_text("score")
    tab.keyboard.press("h")
    expect(tab.locator("#facts")).not_to_contain_text("score")
    for key in "hls+":
        tab.keyboard.press(key)
        tab.wait_for_function("() => sound.duration > 0")
    tab.wait_for_function("() => sound.loop && Math.abs(sound.duration - 4) < 0.1")
    for heard, item in enumerate(items[2:], 3):
        press(tab, "1" if float(item["score"]) > 0.4 else "2", heard)
    expect(tab.locator("#advice")).to_contain_text("keep scores from 0.4")
    expect(tab.locator("#advice")).to_contain_text("no more detections")
    expect(tab.locator("#curve")).to_be_visible()
    tab.keyboard.press("]")
    expect(tab.locator("#question")).to_have_text(f"{HOSTILE}?")
    assert tab.evaluate("() => window.hacked") is None
    server.kill()
    tab.keyboard.press("1")
    expect(tab.locator("#problem")).to_contain_text("Not saved")
    expect(tab.locator("#progress")).to_contain_text("0 of 2")


def test_the_page_fits_a_phone(review, open_page, tmp_path):
    tab = open_page(
        review(), viewport={"width": 360, "height": 640}, has_touch=True, is_mobile=True
    )
    tab.wait_for_function("() => spectrogram.naturalWidth > 0")
    assert tab.evaluate("() => document.documentElement.scrollWidth") <= 360
    for name in ("spectrogram", "right", "wrong", "unsure", "other"):
        expect(tab.locator(f"#{name}")).to_be_in_viewport(ratio=0.99)
    tab.tap("#wrong")
    expect(tab.locator("#progress")).to_contain_text("1 of 60")
    assert saved(tmp_path)[0]["verdict"] == "wrong"


RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tSpecies\n"
TRUTHS = {
    "audacity": "1\t2\towl\n4\t5\towl\n",
    "raven": RAVEN + "".join(f"{x}\tSpectrogram 1\t1\t{x}\t{x + 1}\towl\n" for x in (1, 4)),
}


@pytest.mark.parametrize("kind", TRUTHS)
@pytest.mark.parametrize("command", ["test", "score"])
def test_a_labelled_run_is_corrected_beside_its_tables(review, earbench, tmp_path, kind, command):
    write_audio(tmp_path / "dawn/b.wav", seconds=10)
    original = write(tmp_path / "dawn/b.txt", TRUTHS[kind])
    write(tmp_path / "b.csv", "start,end,label\n1,2,owl\n7,8,owl\n")
    include = [{"from": "dawn/*.txt", "exhaustive": True}]
    suite = write_suite(tmp_path, {"t": {"results": "b.csv"}}, [], include_tests=include)
    if command == "test":
        run_suite(suite)
    else:
        earbench("score", "dawn", "b.csv", "--audio", "dawn")
    server = review("last")
    missed, alarm = server.items()
    assert (missed["mistake"], alarm["mistake"]) == ("missed", "false alarm")
    server.ask(f"/items/{missed['id']}/verdict", {"verdict": "wrong"})
    server.ask(f"/items/{alarm['id']}/verdict", {"verdict": "right"})
    corrected = read_annotations(tmp_path / "dawn/b.corrected.txt")
    assert corrected.format == kind
    assert [(x.start, x.label) for x in corrected.events] == [(1, "owl"), (7, "owl")]
    server.ask(f"/items/{missed['id']}/verdict", {"verdict": ""})
    assert len(read_annotations(tmp_path / "dawn/b.corrected.txt").events) == 3
    assert original.read_text() == TRUTHS[kind]
    assert len(run_suite(suite).cases[0].truth) == 2
