"""`earbench pitch` with CREPE beside torchcrepe, as whole commands on one thread, and its memory.

Each gets two clips of speech and two of music, at 44.1 kHz, and has compiled before. earbench runs
with --legacy, so that every frame goes through the network, silent or not. The peer is one Python
process that reads the clips and calls `torchcrepe.predict` with the full model and earbench's range
and step. Starting is a larger share of earbench's time, so the ratio grows with --seconds.
"""

import tempfile
from pathlib import Path

from side_by_side import report_load
from synth_kit import cost_of, ours, report_memory, write_melodies
from synth_trackers import keep_to_one_core, our_command, parser, race, versions, write_clips

PEER = """
import sys, soundfile, torch, torchcrepe
torch.set_num_threads(1)
batch, most_samples, *paths = sys.argv[1:]
for path in paths:
    samples, rate = soundfile.read(path, int(most_samples), dtype="float32")
    torchcrepe.predict(
        torch.from_numpy(samples)[None], rate, rate // 200, 50, 2000, "full",
        return_periodicity=True, batch_size=int(batch),
    )
"""


def measure_memory(seconds):
    """Print the peak on two long pairs, which two threads track at once."""
    with tempfile.TemporaryDirectory() as folder:
        write_melodies(folder, 2, seconds)
        # Compiling takes memory of its own, once.
        ours("pitch", Path(folder), "--maxlen", "2205")
        cost = ours("pitch", Path(folder), "--jobs", "2")
    return report_memory(f"CREPE, two pairs of {seconds} s on two threads", cost, 600)


def measure_speed(arguments, folder):
    """Print the ratio to torchcrepe."""
    clips = []
    for source in (arguments.speech, arguments.music):
        clips += map(str, write_clips(source, folder, pairs=1, seconds=arguments.seconds / 4))
    mine, theirs = our_command("--legacy"), [arguments.python, "-c", PEER, str(arguments.batch)]
    keep_to_one_core()
    cost_of([*mine, "--maxlen", "2205"], folder)
    cost_of([*theirs, "2205", clips[0]], folder)
    return race(f"CREPE, {arguments.seconds} s", mine, [*theirs, "-1", *clips], folder, 25)


def main():
    options = parser(__doc__, "torchcrepe")
    options.add_argument("--seconds", type=int, default=16, help="of audio in all (default: 16)")
    options.add_argument("--batch", type=int, default=64, help="torchcrepe's (default: 64 frames)")
    options.add_argument("--long", type=int, default=25, help="seconds for memory, or 0 to skip it")
    arguments = options.parse_args()
    print("The peer:", ", ".join(versions(arguments.python, "torchcrepe", "torch")))
    report_load()
    # Memory comes first, since a child's peak starts from its parent's.
    met = [measure_memory(arguments.long)] if arguments.long else []
    with tempfile.TemporaryDirectory() as folder:
        met.append(measure_speed(arguments, Path(folder)))
    raise SystemExit(not all(met))


if __name__ == "__main__":
    main()
