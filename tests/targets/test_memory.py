import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from earbench.targets.local import LocalTarget
from earbench.targets.target import Limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="memory is measured on Linux")
LIMITS = Limits(60, 1 << 20)


def hog(megabytes, seconds=0):
    code = f"import time; held = b'x' * {megabytes}_000_000; time.sleep({seconds})"
    return [sys.executable, "-S", "-c", code]


def measure_memory(words):
    with closing(LocalTarget()) as target:
        return target.run(words, target.make_folder(), LIMITS, measure_memory=True)


@pytest.mark.skipif(not Path("/usr/bin/time").exists(), reason="needs GNU time")
@pytest.mark.parametrize("words", [["true"], hog(30), ["sh", "-c", '"$@"; :', "sh", *hog(120)]])
def test_the_peak_agrees_with_gnu_time_under_a_large_parent(words):
    ballast = b"x" * 300_000_000
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *words], capture_output=True, check=True)
    expected_mb = int(done.stderr) * 1024 / 1e6
    assert measure_memory(words).peak_rss_mb == pytest.approx(expected_mb, rel=0.05, abs=2)
    assert ballast


def test_the_tree_is_the_sum_of_what_is_alive_at_once():
    outcome = measure_memory(["sh", "-c", '"$@" & setsid "$@" & "$@"; wait', "sh", *hog(50, 1.5)])
    assert 50 < outcome.peak_rss_mb < 70
    assert outcome.tree_rss_mb == pytest.approx(3 * outcome.peak_rss_mb, rel=0.1)
