"""`earbench pitch` with CREPE beside nas-eval, as whole commands, and its memory on a long clip.

    python benchmarks/synth_crepe.py [SECONDS OF THE LONG CLIP]

nas-eval takes some minutes, and 0.5 GB for each second of a clip, so it gets short ones.
"""

import sys
import tempfile
from pathlib import Path

from synth_kit import ours, report_memory, report_speed, theirs, write_melodies

seconds = int(sys.argv[1]) if sys.argv[1:] else 60
with tempfile.TemporaryDirectory() as short, tempfile.TemporaryDirectory() as long:
    write_melodies(short, 4, 2)
    # Both sides compile on their first run.
    for side in (ours, theirs):
        side("pitch", Path(short), "--maxlen", "2205")
    # With --legacy every frame goes through the network, silent or not.
    mine, peer = ours("pitch", Path(short), "--legacy"), theirs("pitch", Path(short))
    met = [report_speed("CREPE, 4 pairs of 2 s", mine, peer, 10)]
    write_melodies(long, 1, seconds)
    met.append(report_memory(f"CREPE, a pair of {seconds} s", ours("pitch", Path(long)), 600))
raise SystemExit(not all(met))
