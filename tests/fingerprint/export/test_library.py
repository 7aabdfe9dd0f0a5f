"""The library itself, under the sanitizers."""

import io
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
import soxr
from exported_kit import broadcast, lines, listen, pcm, require
from synthetic_music import RATE, cut, music, noise

from earbench.fingerprint.analysis.downsample import resampler_from
from earbench.fingerprint.analysis.peaks import QUERY, PeakFinder, Peaks
from earbench.fingerprint.export.folder import SOURCES
from earbench.fingerprint.export.index_file import NamedPeaks, index_file

pytestmark = pytest.mark.slow

VERSION_1 = Path(__file__).parent / "version-1" / "index.bin"
OK, NOT_AN_INDEX, NEWER, DAMAGED = range(4)


@pytest.mark.parametrize("rate", [8000, 16000])
def test_peaks_agree_with_pythons(driver, sources, rate):
    sound = np.concatenate([cut(music(0), 0, 12), noise(3, 0.1), noise(3, 0)])
    samples = pcm(soxr.resample(sound, RATE, rate))
    floats = np.frombuffer(samples, "<i2").astype(np.float32) / 32768
    theirs = Peaks.join(list(PeakFinder(QUERY).read(resampler_from(rate).stream([floats]))))
    printed = driver("peaks", sources / "index.bin", rate, samples=samples)
    ours = np.loadtxt(io.StringIO(printed))
    time, pitch, level = ours[ours[:, 0].argsort()].T
    assert len(time) == len(theirs) > 300
    assert time == pytest.approx(theirs.time, abs=0.002)
    # Peaks that are almost simultaneous may be in either order.
    own, other = np.lexsort((pitch, time.round())), np.lexsort((theirs.pitch, theirs.time.round()))
    assert pitch[own] == pytest.approx(theirs.pitch[other], abs=0.01)
    assert level[own] == pytest.approx(theirs.level[other], abs=1)


def test_blocks_of_any_size_give_the_same_matches_stream_after_stream(driver, kit):
    expected = listen(kit, broadcast())
    printed = driver("blocks", kit / "index.bin", 1, 777, 10**6, samples=broadcast())
    assert len(expected) == 2
    assert lines(printed) == 3 * expected


def test_a_stream_may_last_for_years(driver, sources):
    samples = pcm(cut(music(0), 5, 13))
    frames = 2**32 - 100
    [soon], [late] = (
        lines(driver("late", sources / "index.bin", count, samples=samples))
        for count in (1000, frames)
    )
    assert late.pop("start") - soon.pop("start") == pytest.approx((frames - 1000) * 0.032, abs=1e-3)
    assert late.pop("end") - soon.pop("end") == pytest.approx((frames - 1000) * 0.032, abs=1e-3)
    assert late == soon


def test_now_playing_follows_the_sound(driver, sources):
    samples = pcm(cut(music(2), 0, 8), cut(music(0), 0, 8), noise(6))
    playing = list(map(int, driver("playing", sources / "index.bin", samples=samples).split()))
    assert (playing[0], playing[3:8], playing[12:16]) == (-1, [2] * 5, [0] * 4)
    assert playing[19:] == [-1] * 3


def test_extreme_samples_do_no_harm(driver, sources):
    rng = np.random.default_rng(0)
    clicks = np.arange(2 * RATE) % 512 == 0
    extremes = [rng.choice([-1, 1], 2 * RATE), -np.ones(RATE), (-1) ** np.arange(RATE), clicks]
    assert driver("blocks", sources / "index.bin", 500, samples=pcm(*extremes)) == ""


def test_a_listener_that_failed_to_start_ignores_samples(driver, sources):
    printed = driver("peaks", sources / "index.bin", 44100, samples=pcm(cut(music(0), 0, 5)))
    assert printed == "The sample rate must be 8000 or 16000. Resample the sound first.\n"


@pytest.fixture
def open_all(driver, tmp_path):
    """Return the status and the number of matches for each content."""

    def run(contents):
        paths = [tmp_path / str(number) for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        printed = driver("fuzz", *paths, samples=pcm(cut(music(11, 8), 0, 6)))
        return [tuple(map(int, line.split())) for line in printed.splitlines()]

    return run


def test_every_cut_and_every_changed_byte_is_refused(open_all):
    good = VERSION_1.read_bytes()
    assert open_all([good, good + b"\xff" * 99]) == [(OK, 1), (OK, 1)]
    cuts = open_all([good[:length] for length in range(len(good))])
    assert cuts == [(NOT_AN_INDEX, 0)] * 8 + [(DAMAGED, 0)] * (len(good) - 8)
    flips = open_all([good[:at] + bytes([x ^ 16]) + good[at + 1 :] for at, x in enumerate(good)])
    assert flips == [(NOT_AN_INDEX, 0)] * 8 + [(NEWER, 0)] * 4 + [(DAMAGED, 0)] * (len(good) - 12)


def test_damage_behind_a_right_checksum_is_never_read_out_of_bounds(open_all):
    good, rng = np.frombuffer(VERSION_1.read_bytes(), np.uint8), np.random.default_rng(0)
    contents = []
    for at in [*range(16, 56), -1, *rng.integers(56, len(good), 100)]:
        for value in (0, 3, 255):
            changed = good.copy()
            changed[at] = value
            body = changed[16:].tobytes()
            contents.append(good[:12].tobytes() + struct.pack("<I", zlib.crc32(body)) + body)
    statuses = [status for status, _ in open_all(contents)]
    assert min(statuses.count(OK), statuses.count(DAMAGED)) > 50


def test_a_track_of_impossible_density_is_refused(open_all):
    crowd = Peaks(np.zeros(40), np.arange(40.0), np.ones(40, np.int16))
    assert open_all([index_file([NamedPeaks("crowd", 1, crowd)])]) == [(DAMAGED, 0)]


def test_the_library_has_no_global_state_and_needs_no_other(tmp_path):
    require("gcc", "nm")
    flags = ["-std=c99", "-ffreestanding", "-fno-stack-protector", "-fno-pic", "-nostdlib", "-r"]
    subprocess.run(["gcc", *flags, *SOURCES.glob("listener/*.c"), "-o", tmp_path / "o"], check=True)
    rows = subprocess.check_output(["nm", tmp_path / "o"], text=True).splitlines()
    symbols = [row.split()[-2:] for row in rows]
    assert {kind for kind, name in symbols if name not in ("memcpy", "memset")} == {"T", "t", "r"}
    assert all(name.startswith("earbench_") for kind, name in symbols if kind == "T")


def test_the_c_is_formatted():
    require("clang-format")
    files = [*SOURCES.rglob("*.[ch]"), *Path(__file__).parent.glob("*.[ch]")]
    style = f"--style=file:{SOURCES / '.clang-format'}"
    done = subprocess.run(["clang-format", style, "--dry-run", *files], capture_output=True)
    assert (done.returncode, done.stderr.decode()) == (0, "")
