"""`earbench pitch --pitch pyin` beside librosa's pYIN, as whole commands, and whether they agree.

Each gets 200 s of speech, and then 200 s of music, as 20 clips of 10 s at 44.1 kHz. Each has one
core, and has compiled before. The peer is one Python process that reads the clips and calls
`librosa.pyin` with earbench's range and step, and otherwise with its defaults.

By default librosa 1.1 leaves unlikely moves out of its decoding, which changes a few frames. With
--exact, the clips that differ are tracked again without that shortcut, and must then agree on every
frame. That takes about as long as those clips last.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from side_by_side import report, report_load
from synth_kit import RATE, cost_of
from synth_trackers import keep_to_one_core, our_command, parser, race, versions, write_clips

from earbench.synth.features import Analysis, pitch_track
from earbench.synth.sound import Recording, Sound

PEER = """
import inspect, sys, librosa, numpy, soundfile
mode, *paths = sys.argv[1:]
options = {"fmin": 50, "fmax": 2000}
if mode == "exact" and "transition_min_prob" in inspect.signature(librosa.pyin).parameters:
    options["transition_min_prob"] = None
for path in paths:
    samples, rate = soundfile.read(path, 4410 if mode == "warm" else -1, dtype="float32")
    hertz, *_ = librosa.pyin(samples, sr=rate, hop_length=rate // 200, **options)
    numpy.save(f"{path}.npy", numpy.nan_to_num(librosa.hz_to_midi(hertz)))
"""


def differing(tracks):
    """Count, for each clip, the frames in which librosa's latest track is not ours."""
    return {x: int((abs(np.load(f"{x}.npy") - ours) > 1e-6).sum()) for x, ours in tracks.items()}


def measure(kind, source, folder, python, exact):
    """Print the figures for one kind of audio, and return whether its targets are met."""
    clips = [str(x) for x in write_clips(source, folder, pairs=10, seconds=10)]
    ours, theirs = our_command("--pitch", "pyin"), [python, "-c", PEER]
    cost_of([*ours, "--maxlen", "4410"], folder)
    cost_of([*theirs, "warm", clips[0]], folder)
    is_met = race(f"pYIN, 200 s of {kind}", ours, [*theirs, "default", *clips], folder, 10)

    sounds = {x: Sound(Recording.from_file(Path(x)), RATE) for x in clips}
    tracks = {x: pitch_track(sound, Analysis("pyin")).values for x, sound in sounds.items()}
    counts, frames = differing(tracks), sum(map(len, tracks.values()))
    again = [x for x in clips if counts[x]]
    print(
        f"  {sum(counts.values())} of {frames:,} frames, in {len(again)} clips, differ by default"
    )
    if not exact:
        return is_met
    subprocess.run([*theirs, "exact", *again], check=True)
    left = sum(differing(tracks).values())
    report("  with its exact decoding of those clips", f"{left} differ", "0", not left)
    return is_met and not left


def main():
    options = parser(__doc__, "librosa")
    options.add_argument("--exact", action="store_true", help="explain the frames that differ")
    arguments = options.parse_args()
    print("The peer:", ", ".join(versions(arguments.python, "librosa", "numba", "scipy")))
    report_load()
    keep_to_one_core()
    met = []
    for kind, source in (("speech", arguments.speech), ("music", arguments.music)):
        with tempfile.TemporaryDirectory() as folder:
            met.append(measure(kind, source, Path(folder), arguments.python, arguments.exact))
    raise SystemExit(not all(met))


if __name__ == "__main__":
    main()
