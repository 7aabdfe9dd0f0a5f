"""The HTML report, in a real browser."""

import json
import re

import numpy as np
import pytest
import soundfile
from cli_kit import run_here
from playwright.sync_api import expect
from suite_kit import write, write_audio, write_suite

from earbench import Scoring, compare_distance, score
from earbench.commands.suites.demo.run import write_demo
from earbench.commands.suites.test import run_suite
from earbench.report import render
from earbench.report.html import media, page

HOSTILE = "</script><img src=x onerror=window.hacked=1>'\"$x^$"

# Decodes a player's sound, and returns its length and the share of power at some frequencies.
LISTEN = """async (audio, hertz) => {
  const bytes = Uint8Array.from(atob(audio.src.split(",")[1]), (c) => c.charCodeAt(0));
  const sound = await new OfflineAudioContext(1, 1, 44100).decodeAudioData(bytes.buffer);
  const samples = sound.getChannelData(0);
  const total = samples.reduce((sum, x) => sum + x * x, 0);
  let re = 0, im = 0;
  samples.forEach((x, i) => {
    re += x * Math.cos(2 * Math.PI * hertz * i / 44100);
    im += x * Math.sin(2 * Math.PI * hertz * i / 44100);
  });
  return [sound.duration, 2 * (re * re + im * im) / samples.length / total];
}"""
# Returns where the picture is darkest, in percent of its width and height.
DARKEST = """async (element) => {
  const image = new Image();
  image.src = element.getAttribute("href");
  await image.decode();
  const context = new OffscreenCanvas(image.width, image.height).getContext("2d");
  context.drawImage(image, 0, 0);
  const { data } = context.getImageData(0, 0, image.width, image.height);
  let x = 0, y = 0, count = 0;
  for (let i = 0; i < data.length / 4; i++) {
    if (data[4 * i] < 40) [x, y, count] = [x + i % image.width, y + i / image.width, count + 1];
  }
  return [100 * x / count / image.width, 100 * y / count / image.height];
}"""


@pytest.fixture
def show(browser, tmp_path):
    """Open a run's report. Afterwards, it must have made no request and logged no error."""
    troubles, tabs = [], []

    def open_report(run, **options):
        path = tmp_path / f"report-{len(tabs)}.html"
        path.write_bytes(render(run, "html"))
        tabs.append(tab := browser.new_page(**options))
        tab.on("console", lambda message: troubles.append(message.text))
        tab.on("pageerror", troubles.append)
        own = (path.as_uri(), "data:")
        tab.on(
            "request", lambda request: request.url.startswith(own) or troubles.append(request.url)
        )
        tab.goto(path.as_uri())
        return tab

    yield open_report
    for tab in tabs:
        tab.close()
    assert troubles == []


def test_the_demo_can_be_filtered_thresholded_and_played_by_keyboard(show, tmp_path):
    run = run_suite(write_demo(tmp_path / "demo"), jobs=1)
    tab = show(run)
    marks = [(case.tool, case.marks) for case in run.cases if case.marks]
    misses = sum(found["hit"].count(False) for tool, found in marks if tool == "cautious")
    visible = tab.locator(".entry:visible")
    tab.select_option("#filter-tool", "cautious")
    tab.select_option("#filter-verdict", "scored")
    expect(visible).to_have_count(misses)
    assert all(text.startswith("Missed: bird") for text in visible.locator("h3").all_inner_texts())
    tab.select_option("#filter-verdict", "passed")
    tab.select_option("#filter-label", "bird")
    expect(visible).to_have_count(0)
    for name in ("tool", "label", "verdict"):
        tab.select_option(f"#filter-{name}", "")
    tab.locator("#more").press("Enter")
    expect(visible).to_have_count(tab.locator(".entry").count())

    slider = tab.locator(".slider").first
    eager = [found for tool, found in marks if tool == "eager"]
    for key in ("ArrowRight", "PageUp", "PageUp", "End"):
        slider.locator("input").press(key)
        threshold = float(slider.locator("[name=threshold]").inner_text())
        rows = [row for x in eager for row in zip(x["found"]["score"], x["right"], strict=True)]
        false = sum(its_score >= threshold and not right for its_score, right in rows)
        assert slider.locator("[name=fp]").inner_text() == str(false)
    assert slider.locator("[name=tp]").inner_text() == "1"

    player = tab.locator("audio").first
    player.press("Space")
    tab.wait_for_function("document.querySelector('audio').currentTime > 0.1")
    assert player.evaluate("audio => audio.error") is None


def missed_tone(folder, rate, hertz, start, length, suffix=".wav", **more):
    samples = np.random.default_rng(0).normal(0, 1e-3, round((start + 3) * rate))
    moments = np.arange(round(start * rate), round((start + length) * rate))
    samples[moments] += 0.3 * np.sin(2 * np.pi * hertz * moments / rate)
    soundfile.write(folder / f"a{suffix}", samples, rate)
    box = [start, 0.9 * hertz, start + length, 1.1 * hertz]
    tests = [{"file": f"a{suffix}", "expect": [{"bounds": box}]}]
    return run_suite(write_suite(folder, {"t": {"executable": "true"}}, tests, **more))


@pytest.mark.parametrize(
    ("tone", "more", "heard_hertz", "seconds"),
    [
        ((16000, 1000, 40, 0.5), {}, 1000, 3),
        ((16000, 1000, 40, 0.5), {"suffix": ".mp3"}, 1000, 3),
        ((384000, 45000, 1, 0.025), {}, 4500, 1.5),
        ((16000, 1000, 8, 0.5), {"conditions": ["speed:factor=1.25"]}, 1250, 2.4),
    ],
)
def test_the_excerpt_shows_and_plays_the_right_sound(
    show, tmp_path, tone, more, heard_hertz, seconds
):
    entry = show(missed_tone(tmp_path, *tone, **more)).locator(".entry").last
    duration, share = entry.locator("audio").evaluate(LISTEN, heard_hertz)
    assert duration == pytest.approx(seconds, abs=0.1)
    assert share > 0.1
    assert ("10 times slower" in entry.inner_text()) == (tone[0] > 48000)
    box = entry.locator("rect.expected")
    x, y, width, height = (float(box.get_attribute(x)[:-1]) for x in ("x", "y", "width", "height"))
    centre = entry.locator("image").evaluate(DARKEST)
    assert centre == pytest.approx([x + width / 2, y + height / 2], abs=1.5)


@pytest.mark.parametrize("fate", ["deleted", "changed"])
def test_lost_audio_costs_only_the_excerpt(show, tmp_path, fate):
    run = missed_tone(tmp_path, 8000, 1000, 1, 0.5)
    (tmp_path / "a.wav").unlink()
    if fate == "changed":
        write_audio(tmp_path / "a.wav", seconds=4)
    entry = show(run).locator(".entry")
    assert fate in entry.inner_text()
    assert "The tool found nothing" in entry.inner_text()
    expect(entry.locator("audio")).to_have_count(0)


def hostile_run(folder):
    rows = [
        {"start": i, "end": i + 1, "label": x, "score": 0.5}
        for i, x in enumerate([HOSTILE, "=CMD()"])
    ]
    for name in ("a", "<b>"):
        write_audio(folder / f"{name}.wav", seconds=6)
        write(folder / "truth" / f"{name}.json", json.dumps(rows))
        write(
            folder / "out" / f"{name}.json", json.dumps([rows[0], rows[0] | {"start": 4, "end": 5}])
        )
    suite = write_suite(
        folder, {HOSTILE: {"results": "out"}}, [], include_tests=["truth"], name=HOSTILE
    )
    return run_suite(suite)


def test_a_hostile_label_stays_text(show, tmp_path):
    hostile_run(tmp_path)
    tab = show(hostile_run(tmp_path))
    assert tab.evaluate("[window.hacked, document.images.length, document.scripts.length]") == [
        None,
        0,
        1,
    ]
    expect(tab.get_by_role("rowheader", name=HOSTILE, exact=True).first).to_be_visible()
    tab.select_option("#filter-label", HOSTILE)
    expect(tab.locator(".entry:visible")).to_have_count(2)
    tab.locator(".slider select").select_option(HOSTILE)
    assert tab.locator(".slider [name=fp]").inner_text() == "2"


def test_markdown_and_figures_keep_it_text_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hostile_run(tmp_path)
    markdown = run_here("report", "--format", "markdown", "--figures", "figures").stdout
    assert "<" not in markdown
    assert re.search(r"^\| &lt;/script&gt;.* \| 2 \| 2 \| 2 \| 0.500 \| 0.500 \|", markdown, re.M)
    figures = sorted((tmp_path / "figures").iterdir())
    assert len(figures) >= 6
    for pdf, svg in zip(figures[::2], figures[1::2], strict=True):
        assert pdf.read_bytes().startswith(b"%PDF")
        assert "<img" not in svg.read_text()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_fits_a_phone_and_has_contrast(show, tmp_path, scheme):
    tab = show(hostile_run(tmp_path), viewport={"width": 360, "height": 700}, color_scheme=scheme)
    assert tab.evaluate("document.documentElement.scrollWidth") == 360

    def luminance(selector, style):
        colour = tab.locator(selector).first.evaluate(f"x => getComputedStyle(x).{style}")
        return np.dot(
            (np.array(re.findall(r"\d+", colour)[:3], float) / 255) ** 2.2, [0.21, 0.72, 0.07]
        )

    ground = luminance("body", "backgroundColor")
    assert (ground < 0.1) == (scheme == "dark")
    for selector, style in ((".muted", "color"), (".verdict", "color"), (".chart text", "fill")):
        dark, light = sorted([ground, luminance(selector, style)])
        assert (light + 0.05) / (dark + 0.05) > 4.5


def test_the_worst_come_first_and_what_is_left_out_is_said(show, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "_MOST_ENTRIES", 5)
    write_audio(tmp_path / "a.wav")
    write_audio(tmp_path / "c.wav")
    monkeypatch.setattr(media, "MOST_EXCERPTS", 1)
    tests = [
        {"name": "fine", "file": "a.wav"},
        {"name": "one", "file": "c.wav", "expect": [{"label": "x"}]},
        {"name": "three", "file": "a.wav", "expect": [{"label": "x"}] * 3},
        {"name": "lost", "file": "b.wav"},
    ]
    tab = show(run_suite(write_suite(tmp_path, {"t": {"executable": "true"}}, tests)))
    names = [text.split(": ")[1] for text in tab.locator(".entry > :first-child").all_inner_texts()]
    assert names == ["lost", "three", "three", "three", "one"]
    expect(tab.locator("audio")).to_have_count(3)
    assert "left out of 1 lesser mistake" in tab.inner_text("#cases")
    assert "The last 1 of 6 entries are left out" in tab.inner_text("#cases")


def test_a_second_run_shows_what_changed_and_the_history(show, tmp_path, monkeypatch):
    monkeypatch.setattr(media, "MOST_EXCERPTS", 1)
    suite = write_demo(tmp_path / "demo")
    first = run_suite(suite, tools=["eager"], jobs=1)
    suite.write_text(suite.read_text().replace("threshold_db: 5,", "threshold_db: 26,"))
    tab = show(run_suite(suite, tools=["eager"], jobs=1))
    since = tab.locator("section", has_text="Since the previous run").inner_text()
    assert "Significantly worse" in since
    assert first.id in since
    assert "threshold_db" in since
    expect(tab.get_by_role("heading", name="forest: F1 over time")).to_be_visible()
    assert f"earbench test {suite}" in tab.inner_text("#record")


def test_each_lost_call_is_shown_with_its_picture_and_sound(show, tmp_path):
    suite = write_demo(tmp_path / "demo")
    text = suite.read_text()
    for decibels in (22, 24):
        suite.write_text(text.replace("threshold_db: 18", f"threshold_db: {decibels}"))
        run = run_suite(suite, tools=["cautious"], jobs=1)
    tab = show(run)
    changes = tab.locator("#changes .entry", has=tab.locator(".spectrogram + audio"))
    assert re.findall(r"newly missed.*(dawn_.)\.wav", "\n".join(changes.all_inner_texts())) == [
        f"dawn_{number}" for number in (1, 3, 6, 8)
    ]
    expect(tab.get_by_role("row", name=re.compile("threshold_db .* 22 24"))).to_be_visible()


def test_it_opens_with_the_answer(show, tmp_path, monkeypatch):
    monkeypatch.setattr(media, "MOST_EXCERPTS", 1)
    conditions = ["noise:snr_db=-20,10,0"]
    tab = show(run_suite(write_demo(tmp_path / "demo"), conditions=conditions, jobs=1))
    opening = tab.locator(".overview").last.inner_text()
    assert "eager is better, with F1 0.843 against 0.789 for cautious." in opening
    assert "That lead of 0.054 could be chance." in opening
    assert re.search(r"eager breaks at -\d[\d.]* dB", opening)
    assert "cautious gets nothing right under noise at -20 dB" in opening
    expect(tab.locator(".verdict.passed")).to_have_count(0)
    assert tab.locator("#filter-condition option").all_inner_texts() == [
        *("all", "clean"),
        *(f"noise, {decibels} dB" for decibels in (10, 0, -20)),
    ]
    strengths = tab.locator("table").first.locator("td:nth-child(3)").all_inner_texts()
    assert strengths[:4] == ["", "10 dB", "0 dB", "-20 dB"]


def test_a_mistake_has_its_true_reason_and_no_green_badge(show, tmp_path):
    write_audio(tmp_path / "audio/a.wav", seconds=9)
    write_audio(tmp_path / "audio/b.wav", seconds=9)
    truth = "file,start,end,label\na.wav,1,2,SBBO\na.wav,6,7,wren\nb.wav,1,2,wren"
    found = "file,start,end,label\na.wav,1,1.24,owl\na.wav,6,7,wren\nb.wav,1,2,wren\nb.wav,4,5,wren"
    tables = write(tmp_path / "truth.csv", truth), [write(tmp_path / "mine.csv", found)]
    scoring = Scoring(iou=0.3, label_map={"SBBO": "owl"})
    tab = show(score(*tables, scoring, audio=tmp_path / "audio"))
    miss = tab.locator(".entry", has_text="Missed: owl").inner_text()
    assert "an IoU of 0.24 where 0.3 is needed" in miss
    assert "whose own label is SBBO" in miss
    assert "The worst label of mine is owl, with F1 0.000." in tab.inner_text(".overview")
    expect(tab.locator(".entry audio")).to_have_count(3)
    expect(tab.locator(".entry .badge.passed")).to_have_count(0)


def test_a_long_name_hides_no_headline_on_a_phone(show, tmp_path):
    names = [f"{letter * 36}.wav" for letter in "WM"]
    for side, seed in (("in", 0), ("out", 1)):
        for name in names:
            write_audio(tmp_path / side / name, seconds=1, seed=seed)
    tools = {"W" * 40: {"results": "out", "returns": "audio"}}
    suite = write_suite(tmp_path, tools, [{"file": "in/*.wav"}])
    runs = [run_suite(suite), compare_distance(tmp_path / "in", tmp_path / "out")]
    ends = """() => [...document.querySelectorAll("tbody tr")].map(
      (row) => row.querySelector("td:not(.text)")?.getBoundingClientRect().right ?? 0)"""
    for run in runs:
        tab = show(run, viewport={"width": 390, "height": 700})
        assert 0 < max(tab.evaluate(ends)) <= 390
        assert tab.evaluate("document.documentElement.scrollWidth") == 390
