"""What the tests of the C listener share: its toolchains, its samples and its output."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from synthetic_music import cut, music, noise, sox

# The second name would be code if it were pasted into JSON, HTML or C.
NAMES = ["first.wav", 'é七 "x" \\ <img src=x onerror=alert(1)> */\t.wav', "third.wav"]


def require(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"needs {', '.join(missing)} on PATH")


def make(folder, *words):
    """Run a kit's Makefile with all warnings as errors."""
    require("make")
    command = ["make", "--silent", "-C", folder, "WERROR=-Werror", *words]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def pcm(*parts):
    return np.rint(np.concatenate(parts) * 32768).clip(-32768, 32767).astype("<i2").tobytes()


def lines(printed):
    return [json.loads(line) for line in printed.splitlines()]


def listen(kit, samples, *options, index="index.bin"):
    """Return the matches that `listen` prints, in order of time."""
    done = subprocess.run(
        [kit / "listen", *options, kit / index], input=samples, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
    return sorted(lines(done.stdout), key=lambda match: match["start"])


def broadcast():
    """Return 26 s: noise, a track, music that is not stored, and a track 4% fast in noise."""
    require("sox")
    fast = cut(sox(cut(music(1), 10, 20), "speed 1.04"), 0, 9)
    return pcm(noise(2), cut(music(0), 5, 15), cut(music(100), 0, 5), fast + noise(9, 0.03))
