"""The WebAssembly and its page, in Chromium."""

import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import soundfile
import soxr
from exported_kit import NAMES, broadcast, listen, make, require
from playwright.sync_api import expect
from synthetic_music import RATE, music, noise, write

PATIENCE_MS = 120_000


@pytest.fixture(scope="module")
def web(sources):
    require("clang", "wasm-ld")
    make(sources, "web")
    return sources / "web"


@pytest.fixture
def site(web, tmp_path):
    """Serve a copy of the folder, and give its address."""
    handler = partial(SimpleHTTPRequestHandler, directory=shutil.copytree(web, tmp_path / "web"))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def chromium(browser, tmp_path_factory):
    """A browser whose microphone plays the third track, at the rate of a sound card."""
    sound = tmp_path_factory.mktemp("microphone") / "sound.wav"
    soundfile.write(sound, soxr.resample(music(2), RATE, 48000), 48000)
    switches = [
        *(f"--use-fake-{part}-for-media-stream" for part in ("ui", "device")),
        f"--use-file-for-fake-audio-capture={sound}",
        *(f"--disable-{x}" for x in ("quic", "background-networking", "component-update", "sync")),
    ]
    with browser.browser_type.launch(
        executable_path=shutil.which("chromium"), args=switches
    ) as own:
        yield own


@pytest.fixture
def page(chromium):
    with chromium.new_page() as page:
        page.set_default_timeout(PATIENCE_MS)
        yield page


def await_text(page, selector, text):
    expect(page.locator(selector)).to_contain_text(text, timeout=PATIENCE_MS)


def rows(page):
    return [row.locator("td").all_text_contents() for row in page.locator("tbody tr").all()]


def test_webassembly_is_small_and_gives_the_hosts_matches(page, site, kit, tmp_path):
    (tmp_path / "web/stream.raw").write_bytes(broadcast())
    page.goto(site)
    matches = page.evaluate("""async () => {
      const { Listener } = await import("./listener.js");
      const load = async (name) => (await fetch(name)).arrayBuffer();
      const listener = await Listener.create(await load("listener.wasm"), await load("index.bin"));
      return [...listener.hear(new Int16Array(await load("stream.raw"))), ...listener.finish()];
    }""")
    assert [match["label"] for match in matches if "ongoing" in match] == NAMES[:2]
    assert [match for match in matches if "ongoing" not in match] == listen(kit, broadcast())
    assert (tmp_path / "web/listener.wasm").stat().st_size < 100_000


def test_the_microphone_is_named_and_nothing_is_sent(page, site):
    page.goto(site)
    await_text(page, "#status", "Ready.")
    requests = []
    page.on("request", lambda request: requests.append((request.method, request.url)))
    page.click("text=Use the microphone")
    await_text(page, "#status", f"Playing: {NAMES[2]}")
    page.click("text=Stop")
    await_text(page, "#status", "in what the microphone heard")
    assert {row[0] for row in rows(page)} == {NAMES[2]}
    assert set(requests) <= {("GET", f"{site}microphone.js")}


def test_files_are_named_as_text_and_a_bad_one_is_explained(page, site, tmp_path):
    sound = soxr.resample(np.frombuffer(broadcast(), "<i2") / 32768, RATE, 44100)
    soundfile.write(tmp_path / "radio.flac", np.stack([sound, sound / 2], axis=1), 44100)
    (tmp_path / "notes.wav").write_text("This is no sound.")
    page.goto(site)
    await_text(page, "#status", "Ready.")

    page.set_input_files("#file", tmp_path / "notes.wav")
    await_text(page, "#problem", "cannot decode notes.wav")
    page.set_input_files("#file", tmp_path / "radio.flac")
    await_text(page, "#status", "2 matches in radio.flac.")
    assert [row[:3] for row in rows(page)] == [
        [NAMES[0], "0:02–0:12", "0:05"],
        [NAMES[1], "0:17–0:26", "0:10"],
    ]
    assert (page.locator("img").count(), page.inner_text("#problem")) == (0, "")
    page.set_input_files("#file", write(tmp_path / "hiss.wav", noise(3)))
    await_text(page, "#status", "No match in hiss.wav.")
    assert rows(page) == []


def test_a_new_index_is_fetched_and_a_damaged_one_is_explained(page, site, tmp_path):
    index = tmp_path / "web/index.bin"
    # The older a file is, the longer a browser trusts its own copy.
    os.utime(index, (1e9, 1e9))
    page.goto(site)
    await_text(page, "#status", "Ready.")
    index.write_bytes(index.read_bytes()[:-5])
    page.goto(f"{site}index.html")
    await_text(page, "#problem", "damaged or cut short")
    assert page.is_disabled("#microphone")
