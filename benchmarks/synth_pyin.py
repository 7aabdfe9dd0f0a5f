"""`earbench pitch --pitch pyin` beside nas-eval, as whole commands, and whether they agree.

    python benchmarks/synth_pyin.py [PAIRS]

Each pair is 10 s a side. nas-eval takes some minutes for the default of 10 pairs.
"""

import json
import sys
import tempfile
from pathlib import Path

from synth_kit import ours, report_speed, theirs, write_melodies

pairs = int(sys.argv[1]) if sys.argv[1:] else 10
flags = ("--pitch", "pyin", "--output")
with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    write_melodies(folder, pairs, 10)
    # Both sides compile on their first run.
    for side in (ours, theirs):
        side("pitch", folder, "--maxlen", "4410", *flags, "first.json")
    mine = ours("pitch", folder, "--legacy", *flags, "ours.json")
    peer = theirs("pitch", folder, *flags, "theirs.json")
    met = [report_speed(f"pYIN, {pairs} pairs of 10 s", mine, peer, 50)]
    if peer:
        found, wanted = (
            next(iter(json.loads((folder / f"{side}.json").read_text()).values()))
            for side in ("ours", "theirs")
        )
        gap = max(abs(found[key][0] - wanted[key][0]) for key in wanted if key != "eval_order")
        met.append(gap < 1e-4)
        print(f"largest difference: {gap:.1g} (target 1e-4): {'met' if met[-1] else 'missed'}")
raise SystemExit(not all(met))
