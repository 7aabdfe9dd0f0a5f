"""A small `earbench loudness` run from a cold start, beside nas-eval: six pairs of 2 s.

python benchmarks/synth_loudness.py
"""

import tempfile
from pathlib import Path

from synth_kit import ours, report_speed, theirs, write_melodies

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    write_melodies(folder, 6, 2)
    # The best of three leaves out what either side compiles on its first run.
    mine = min(ours("loudness", folder) for _ in range(3))
    peer = theirs("loudness", folder) and min(theirs("loudness", folder) for _ in range(2))
    raise SystemExit(not report_speed("loudness, 6 pairs of 2 s", mine, peer, 8))
