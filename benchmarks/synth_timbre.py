"""`earbench timbre` on 2,000 s a side, beside nas-eval, which needs 4 GB for it.

python benchmarks/synth_timbre.py
"""

import tempfile
from pathlib import Path

from synth_kit import ours, report_memory, report_speed, theirs, write_melodies

met = []
for files, seconds in ((200, 10), (1, 2000)):
    with tempfile.TemporaryDirectory() as name:
        folder, what = Path(name), f"timbre, {files} of {seconds} s a side"
        write_melodies(folder, files, seconds)
        mine = ours("timbre", folder)
        if files > 1:
            met.append(report_speed(what, mine, theirs("timbre", folder), 3))
        met.append(report_memory(what, mine, 300))
raise SystemExit(not all(met))
