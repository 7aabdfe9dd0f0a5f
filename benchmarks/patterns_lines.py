"""What the pattern benchmarks share: all n^t note lines, streams over them, and the C library.

Papageno is run through a driver on PATH, which is not part of this project:

    papageno-lines N T press|standard

It defines every line of T press-only or standard notes over inputs 0 to N - 1, counting upwards,
with the line's number as its action. It reads a byte per event from stdin: twice the input, plus
one for a release. It prints "BUILD_CPU_S MATCH_CPU_S CHECKS PASSED" and a newline, and then native
32-bit integers: the PASSED events passed through, coded as above, and each edge as twice the
action, plus one for on. `papageno-lines-counting` is the same with the library's statistics on.
"""

import shutil
import subprocess
from itertools import product
from typing import NamedTuple

import numpy as np

from earbench.patterns import PatternSet, note, pattern, press


class PeerResult(NamedTuple):
    build_s: float
    match_s: float
    checks: int
    passed: np.ndarray
    edges: np.ndarray


def input_names(n):
    """The n inputs of the lines, and one that no line uses."""
    return [f"i{number}" for number in range(n + 1)]


def all_lines(n, t, notes):
    tokens = [(press if notes == "press" else note)(name) for name in input_names(n)[:n]]
    lines = enumerate(product(tokens, repeat=t))
    return PatternSet(pattern(line, str(number)) for number, line in lines)


def stream(presses, notes):
    """Code presses as events; with standard notes, each is followed by its release."""
    events = 2 * np.asarray(presses)
    return events if notes == "press" else np.column_stack([events, events + 1]).ravel()


def run_peer(program, n, t, notes, events):
    """Return what the driver measured, or None if it is not on PATH."""
    if not shutil.which(program):
        return None
    command, coded = [program, str(n), str(t), notes], events.astype(np.uint8).tobytes()
    printed = subprocess.run(command, input=coded, capture_output=True, check=True).stdout
    head, _, rest = printed.partition(b"\n")
    build_s, match_s, checks, passed = head.split()
    outputs = np.split(np.frombuffer(rest, np.int32), [int(passed)])
    return PeerResult(float(build_s), float(match_s), int(checks), *outputs)
