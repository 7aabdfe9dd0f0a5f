"""1,000 cases of a trivial program, beside `xargs -P2` running it on the same files."""

import tempfile
from pathlib import Path

import numpy as np
import soundfile
from side_by_side import EARBENCH, median_wall_s, report, report_load

CASES = 1000
SUITE = """
tools:
  trivial: {{executable: printf, command: "'0.1\\\\t0.2\\\\tbird\\\\n%.0s' {{source}}"}}
test_suites:
  many:
    tests:
      - file: "*.wav"
        expect: {expect}
"""
XARGS = r"xargs -P2 -n1 printf '0.1\t0.2\tbird\n%.0s' < list.txt"

report_load()
with tempfile.TemporaryDirectory() as temporary:
    folder = Path(temporary)
    rng = np.random.default_rng(0)
    names = [f"{number}.wav" for number in range(CASES)]
    for name in names:
        soundfile.write(folder / name, rng.uniform(-0.1, 0.1, 8000), 8000)
    (folder / "list.txt").write_text("\n".join(names))
    for what, expect in {
        "nothing expected": "[]",
        "one event expected": "[{label: bird, time: [0.1, 0.2]}]",
    }.items():
        (folder / "suite.yml").write_text(SUITE.format(expect=expect))
        commands = [[EARBENCH, "test", "suite.yml", "--jobs", "2"], ["sh", "-c", XARGS]]
        ours, xargs = median_wall_s(commands, 5, folder)
        limit = 2 * xargs + 1
        figure = f"{ours:.2f} s against {xargs:.2f} s"
        report(f"{CASES:,} cases, {what}", figure, f"2× plus 1 s, {limit:.2f} s", ours <= limit)
