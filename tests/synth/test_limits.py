"""Long inputs, interruptions, and folders that cannot be written."""

import os
import signal
import struct
import time

import numpy as np
import pytest
from synthesis_kit import RATE, melody, noise, write
from threadpoolctl import threadpool_info, threadpool_limits

from earbench import compare_distance, compare_loudness, compare_timbre
from earbench.commands.synthesis.latency import run_latency
from earbench.commands.synthesis.render import render_folder
from earbench.errors import AudioError, EarbenchError
from earbench.runs import default_home
from earbench.support.parallel import map_in_threads
from earbench.synth.measures.tracks import find_lag
from earbench.synth.models import synthesizer as models
from earbench.synth.sets import mmd

MODELS = """
import os, time
def same(x): return x
def killed_on_b(x, number):
    if len(x) == 4000:
        os.kill(os.getppid(), number)
        time.sleep(60)
    return x / 2
"""


@pytest.fixture(autouse=True)
def recordings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.py").write_text(MODELS)
    write(tmp_path / "in" / "a.wav", np.tile(melody(), 3))
    write(tmp_path / "in" / "b.wav", noise(4000 / RATE))


def test_render_refuses_ten_hours_without_decoding_them(tmp_path):
    size = 2 * 36000 * 44100
    form = b"fmt ", 16, 1, 1, 44100, 88200, 2, 16
    with (tmp_path / "in" / "long.wav").open("wb") as sparse:
        sparse.write(struct.pack("<4sI4s4sIHHIIHH", b"RIFF", size + 36, b"WAVE", *form))
        sparse.write(struct.pack("<4sI", b"data", size))
        sparse.truncate(size + 44)
    rendering = render_folder("m.py:same", tmp_path / "in", tmp_path / "out")
    [error] = rendering.errors
    assert "600 minutes, and a model is given at most 50 at 44,100 Hz" in str(error)
    assert (len(rendering.written), rendering.exit_code) == (2, 2)


@pytest.mark.parametrize("sets", [False, True])
def test_a_recording_too_long_to_embed_is_refused(monkeypatch, sets):
    monkeypatch.setattr(models, "_MOST_SAMPLES", RATE)
    with pytest.raises(AudioError, match=r"a\.wav.*Cut it into parts"):
        compare_distance("in", "in", embed=pytest.fail, sets=sets)


@pytest.mark.parametrize(("save", "at"), [(np.save, 10), (np.savez_compressed, 70)])
def test_damaged_embeddings_are_refused(tmp_path, save, at):
    with (tmp_path / "e.npz").open("wb") as file:
        save(file, np.eye(3))
        file.seek(at)
        file.write(b"((((")
    with pytest.raises(EarbenchError, match="If it is damaged"):
        compare_distance("e.npz", "e.npz")


def test_sets_that_would_take_hours_are_refused(monkeypatch):
    np.save("many.npy", np.arange(100_001.0)[:, None])
    with pytest.raises(EarbenchError, match=r"100,001 embeddings.*limit is 100,000"):
        compare_distance("many.npy", "many.npy")
    monkeypatch.setattr(mmd, "_MOST_VECTORS", 5)
    with pytest.raises(EarbenchError, match=r"6 texture windows.*--maxlen"):
        compare_timbre("in", "in")
    assert mmd.timbre_mmd([np.eye(6)], [np.eye(6)]).value is None


@pytest.mark.parametrize(
    "work",
    [
        lambda x: mmd.timbre_mmd([x.reshape(-1, 2)], [x.reshape(-1, 2)]),
        lambda x: find_lag(x, x, 10_000, most_error=2),
    ],
)
def test_ctrl_c_reaches_the_long_loops(work):
    endings = []

    def job(is_long):
        if not is_long:
            time.sleep(0.05)
            raise KeyboardInterrupt
        with pytest.raises(InterruptedError) as raised:
            work(np.random.default_rng(0).normal(size=100_000))
        endings.append(raised.type)

    with pytest.raises(KeyboardInterrupt):
        map_in_threads(job, [False, True], 2, None)
    assert endings == [InterruptedError]


def test_matrix_threads_are_limited_only_during_the_work(monkeypatch):
    def threads(_=None):
        return {x["num_threads"] for x in threadpool_info() if x["user_api"] == "blas"}

    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    with threadpool_limits(2, "blas"):
        before = threads()
        assert map_in_threads(threads, [0], 1, None) == [{1}]
        assert threads() == before


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_rendering_leaves_none_of_the_last_model(earbench, tmp_path, number, code):
    render_folder("m.py:same", tmp_path / "in", tmp_path / "out")
    words = "render", "m.py:killed_on_b", "in", "out", "--set", f"number={number:d}"
    assert "Traceback" not in earbench(*words, code=code).stderr
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["a.wav"]
    with pytest.raises(EarbenchError, match=r"no reconstruction of 'b\.wav'"):
        compare_loudness("in", "out")
    assert len(render_folder("m.py:same", tmp_path / "in", tmp_path / "out").written) == 2
    assert (default_home() / ".gitignore").exists()


@pytest.mark.parametrize(
    "start",
    [
        lambda: compare_timbre("in", "in", progress=pytest.fail),
        lambda: run_latency("m.py:same", sample_rate=8000, progress=pytest.fail),
        lambda: render_folder("m.py:same", "in", "out", progress=pytest.fail),
    ],
)
def test_a_home_that_cannot_be_written_is_found_before_the_work(monkeypatch, start):
    monkeypatch.setenv("EARBENCH_HOME", "m.py/home")
    with pytest.raises(EarbenchError, match="Set EARBENCH_HOME"):
        start()


def test_names_beyond_ascii_in_the_c_locale(earbench, tmp_path):
    (tmp_path / "in" / "a.wav").rename(tmp_path / "in" / os.fsdecode(b"lat\xe9.wav"))
    plain = os.environ | {"LC_ALL": "C"}
    earbench("render", "m.py:same", "in", "出力", env=plain)
    done = earbench("timbre", "in", "出力", "--plot", "図.png", env=plain)
    assert "出力" in done.stdout
    assert "Glyph" not in done.stderr
    assert (tmp_path / "図.png").read_bytes().startswith(b"\x89PNG")
