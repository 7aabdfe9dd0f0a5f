"""What the benchmarks of the pitch trackers share: clips of real audio, and a race on one core."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from side_by_side import report
from synth_kit import RATE, cost_of

SIDES = ("references", "reconstructions")
_SUFFIXES = {".flac", ".mp3", ".ogg", ".opus", ".wav"}
# Many recordings begin with silence, which is easier to track.
_SKIPPED_S = 15

# Both sides must be able to keep their bytecode, or each run would compile its Python again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def parser(description, peer):
    """Return a parser of the arguments that both benchmarks take."""
    options = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    options.add_argument("music", type=Path, help="a folder of tracks of 30 s or more")
    options.add_argument("speech", type=Path, help="a folder of long recordings of speech")
    options.add_argument("--python", default=sys.executable, help=f"an interpreter with {peer}")
    return options


def versions(python, *packages):
    """Name the versions of packages that an interpreter has."""
    script = "import sys, importlib.metadata as m; print(*map(m.version, sys.argv[1:]))"
    found = subprocess.run([python, "-c", script, *packages], capture_output=True, text=True)
    if found.returncode:
        raise SystemExit(f"{python} lacks {' or '.join(packages)}. Name another with --python.")
    return [" ".join(pair) for pair in zip(packages, found.stdout.split(), strict=True)]


def write_clips(source, folder, pairs, seconds):
    """Cut pairs of mono clips from recordings that are spread evenly over `source`."""
    import numpy as np
    import soundfile

    from earbench.audio import open_audio
    from earbench.synth.frames import sliced

    paths = sorted(x for x in source.rglob("*") if x.suffix.lower() in _SUFFIXES)
    if not paths:
        raise SystemExit(f"{source} has no recordings.")
    paths = paths[:: max(1, len(paths) // (2 * pairs))]
    clips, first = [], len(list(folder.glob(f"{SIDES[0]}/*.wav")))
    for index in range(2 * pairs):
        turn, place = divmod(index, len(paths))
        start, length = round((_SKIPPED_S + turn * seconds) * RATE), round(seconds * RATE)
        with open_audio(paths[place]) as stream:
            blocks = sliced(stream.blocks(sample_rate=RATE), start, start + length)
            samples = np.concatenate(list(blocks))
        if len(samples) < length:
            raise SystemExit(f"{paths[place]} is shorter than {(start + length) / RATE:.0f} s.")
        clips.append(folder / SIDES[index % 2] / f"{first + index // 2}.wav")
        clips[-1].parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(clips[-1], samples.clip(-1, 1), RATE)
    return clips


def our_command(*flags):
    """Return the whole command, which also aligns and scores the tracks and stores the run."""
    return [sys.executable, "-m", "earbench", "pitch", *SIDES, "--jobs", "1", *flags]


def keep_to_one_core():
    """Pin this process, and so the commands that it starts, where the system allows that."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def race(what, ours, theirs, folder, least):
    """Run the peer once and earbench before and after it. Return whether it is `least` as fast."""

    def timed(command):
        started = time.perf_counter()
        return cost_of(command, folder).cpu_s, time.perf_counter() - started

    before = [timed(ours) for _ in range(2)]
    peer_cpu_s, peer_wall_s = timed(theirs)
    after = [timed(ours) for _ in range(2)]
    cpu_s, wall_s = (statistics.median(column) for column in zip(*before, *after, strict=True))
    ratio = peer_cpu_s / cpu_s
    figure = (
        f"{cpu_s:.2f} CPU s against {peer_cpu_s:.1f}, {ratio:.1f}x; "
        f"by the clock {wall_s:.2f} s against {peer_wall_s:.1f}, {peer_wall_s / wall_s:.1f}x"
    )
    report(what, figure, f"{least}x", ratio >= least)
    return ratio >= least
