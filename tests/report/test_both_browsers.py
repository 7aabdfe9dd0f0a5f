"""Finding one's way in the report, in Chromium and in Firefox."""

import os
import shutil
import time

import numpy as np
import pytest
import soundfile
from suite_kit import value, write, write_audio, write_suite

from earbench import run_suite
from earbench.report import render

# Whatever Firefox would ask of the network goes to a closed port of this machine.
OFFLINE = {"network.proxy.type": 1, "network.proxy.failover_direct": False}
OFFLINE |= {"network.proxy.allow_bypass": False, "network.dns.disabled": True}
for scheme in ("http", "ssl"):
    OFFLINE |= {f"network.proxy.{scheme}": "127.0.0.1", f"network.proxy.{scheme}_port": 9}

HELPERS = """
const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const titles = () => all("#cases .entry:not([hidden]) h3").map((x) => x.textContent);
const table = (title) => all("[role=region]").find((x) => x.ariaLabel.endsWith(title));
const column = (title, at) =>
  [...table(title).querySelector("tbody").rows].map((x) => x.cells[at].textContent.split(" [")[0]);
const choose = (selector, value) => {
  one(selector).value = value;
  one(selector).dispatchEvent(new Event("change", { bubbles: true }));
};
"""


class Page:
    """A tab of either browser, driven by JavaScript alone."""

    def __init__(self, go, evaluate, back):
        self.go, self._evaluate, self.back = go, evaluate, back

    def __call__(self, code):
        return self._evaluate(f"(async () => {{ {HELPERS} return {code}; }})()")

    def expect(self, code, wanted):
        deadline = time.monotonic() + 20
        while (found := self(code)) != wanted and time.monotonic() < deadline:
            time.sleep(0.05)
        assert found == wanted


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def page(request, tmp_path_factory):
    if request.param == "chromium":
        tab = request.getfixturevalue("browser").new_page()
        yield Page(tab.goto, tab.evaluate, tab.go_back)
        tab.close()
        return
    if not (binary := shutil.which("firefox-esr") or shutil.which("firefox")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs Firefox on PATH")
    from marionette_driver.marionette import Marionette

    folder, prefs = tmp_path_factory.mktemp("firefox"), OFFLINE | {"media.autoplay.default": 0}
    driver = Marionette(
        bin=binary, headless=True, prefs=prefs, port=0, workspace=str(folder), gecko_log=str(folder)
    )
    try:
        driver.start_session()
        yield Page(
            driver.navigate,
            lambda x: driver.execute_script(f"return {x}", sandbox=None),
            driver.go_back,
        )
    finally:
        driver.cleanup()


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Thirty owls are missed, one wren is taken for an owl, and one wren is invented."""
    folder = tmp_path_factory.mktemp("report")
    write_audio(folder / "a.wav", seconds=40)
    write_audio(folder / "b.wav", seconds=9)
    owls = [f"a.wav,{at},{at + 0.5},owl" for at in range(32)]
    truth = [*owls, "b.wav,1,2,Wren", "b.wav,4,5,Wren"]
    found = [f"{owls[0]},0.9", f"{owls[1]},0.6", f"{owls[2]},0.3"]
    found += ["b.wav,1,2,owl,0.8", "b.wav,4,5,wren,0.2", "b.wav,7,8,wren,0.4"]
    write(folder / "truth.csv", "\n".join(["file,start,end,label", *truth]))
    write(folder / "found.csv", "\n".join(["file,start,end,label,score", *found]))
    tools = {"t": {"results": "found.csv", "threshold": {"owl": 0.5, "wren": 0.1}}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EARBENCH_HOME", str(folder / "home"))
        run = run_suite(write_suite(folder, tools, [], include_tests=["truth.csv"]))
        (folder / "report.html").write_bytes(render(run, "html"))
    return (folder / "report.html").as_uri(), run


@pytest.fixture
def opened(page, report):
    page.go("about:blank")
    page.go(report[0])
    return page


def test_mistakes_are_filtered_by_kind_and_file(opened):
    opened('choose("#filter-kind", "false alarm")')
    assert opened("titles().sort()") == [
        "False alarm: Wren at 7.00 s",
        "False alarm: owl at 1.00 s",
    ]
    opened('(choose("#filter-kind", "miss"), choose("#filter-suite", "s"))')
    assert opened('one("#shown").value') == "Showing 24 of 31"
    opened('choose("#filter-file", "b.wav")')
    assert opened("titles()") == ["Missed: Wren at 1.00 s"]


def test_a_cell_of_the_matrix_leads_to_its_examples_and_back(opened):
    assert opened('all("th[scope=row]").filter((x) => table("confusion").contains(x)).length') == 3
    link = 'table("confusion").querySelector("tbody").rows[%d].cells[%d].querySelector("a")'
    assert opened(f"{link % (0, 3)}.textContent") == "30"
    opened(f"{link % (0, 3)}.click()")
    opened.expect('one("#shown").value', "Showing 24 of 30")
    opened(f"{link % (1, 1)}.click()")
    opened.expect("titles().sort()", ["False alarm: owl at 1.00 s", "Missed: Wren at 1.00 s"])
    opened.back()
    opened.expect('one("#shown").value', "Showing 24 of 30")
    assert opened('one("#filter-cell").selectedOptions[0].text') == "owl → (missed)"


def test_the_controls_agree_with_the_page_after_back(opened):
    opened('choose("#filter-kind", "false alarm")')
    opened('choose(".slider select", "owl")')
    opened.go("about:blank")
    opened.back()
    opened.expect('[one("#filter-kind").value, titles().length]', ["false alarm", 2])
    label, missed = opened('[one(".slider select").value, one(".slider [name=fn]").value]')
    assert missed == {"": "31", "owl": "30"}[label]


def test_a_link_opens_an_entry_beyond_the_first_page(page, report):
    page.go("about:blank")
    page.go(f"{report[0]}#cases-33")
    page.expect('Math.abs(one("#cases-33").getBoundingClientRect().top) < innerHeight', True)
    assert page('[one("#cases-33").hidden, one("#cases-33 a").hash]') == [False, "#cases-33"]


def test_a_table_is_sorted_by_number(opened):
    for wanted in (["1", "30"], ["30", "1"]):
        opened('[...table("by label").querySelectorAll("button")][3].click()')
        assert opened('column("by label", 3)') == wanted
    assert opened('one("[aria-sort=descending]").textContent') == "missed"


def test_the_slider_starts_at_the_tables_figures(opened, report):
    counts = '["tp", "fn", "fp"].map((x) => Number(one(`.slider [name=${x}]`).value))'
    names = ("true_positives", "false_negatives", "false_positives")
    assert opened(counts) == [value(report[1], name) for name in names] == [3, 31, 2]
    assert opened('one(".slider [name=threshold]").value') == "each label's own threshold"
    opened('choose(".slider select", "owl")')
    assert opened(counts) == [2, 30, 1]
    opened('one(".slider [name=best]").click()')
    assert opened(counts) == [3, 29, 1]


def test_sound_is_embedded_once_and_a_hidden_clip_stops(opened):
    assert opened('[all(".entry").length, all(".entry .view").length]') == [33, 33]
    seconds = """(await Promise.all(all("audio[id]").map(async (x) => {
      const bytes = await (await fetch(x.src)).arrayBuffer();
      return (await new OfflineAudioContext(1, 1, 44100).decodeAudioData(bytes)).duration;
    }))).reduce((sum, x) => sum + x)"""
    assert opened(seconds) < 49
    player = (
        'all(".entry").find((x) => x.textContent.includes("owl at 10.00")).querySelector("audio")'
    )
    opened(f"void {player}.play()")
    opened.expect(f"{player}.currentTime > Number({player}.dataset.from) + 0.1", True)
    assert opened(f"[{player}.paused, {player}.currentTime < {player}.dataset.to]") == [False, True]
    opened('choose("#filter-file", "b.wav")')
    assert opened(f"{player}.paused")


def test_both_sides_of_a_pair_play_at_one_gain_around_the_fault(page, tmp_path):
    tone = 0.5 * np.sin(2 * np.pi * 440 * np.arange(20 * 8000) / 8000)
    made = tone / 10
    made[16 * 8000 : 17 * 8000] = 0
    for side, samples in (("in", tone), ("out", made)):
        (tmp_path / side).mkdir()
        soundfile.write(tmp_path / side / "a.wav", samples, 8000)
    tools = {"t": {"results": "out", "returns": "audio"}}
    run = run_suite(write_suite(tmp_path, tools, [{"file": "in/a.wav"}]))
    (tmp_path / "report.html").write_bytes(render(run, "html"))
    page.go((tmp_path / "report.html").as_uri())
    levels = """Promise.all(all(".card audio").slice(0, 2).map(async (x) => {
      const bytes = await (await fetch(x.src)).arrayBuffer();
      const sound = await new OfflineAudioContext(1, 1, 8000).decodeAudioData(bytes);
      const samples = [...sound.getChannelData(0)].map(Math.abs);
      const half = (at) => Math.max(...samples.slice(4000 * at, 4000 * at + 4000));
      return Array.from({ length: Math.floor(samples.length / 4000) }, (_, at) => half(at));
    }))"""
    reference, output = page(levels)
    assert np.median(reference) / np.median(output) == pytest.approx(10, rel=0.1)
    assert min(output) < 0.05 * np.median(output) < min(reference)
