"""`earbench --help` beside `python -c "import numpy"`."""

import sys

from side_by_side import EARBENCH, median_wall_s, report, report_load

report_load()
ours, numpy = median_wall_s([[EARBENCH, "--help"], [sys.executable, "-c", "import numpy"]], 20)
figure = f"{ours * 1000:.0f} ms against {numpy * 1000:.0f} ms, {ours / numpy:.2f}×"
report("--help", figure, "at most 1.5×", ours <= 1.5 * numpy)
