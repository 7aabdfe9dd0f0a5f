"""How long a streaming model takes over its blocks, in memory that does not grow with them."""

import math
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from earbench.audio import Samples

_STEPS_PER_E = 100
# Other programs take the processor for far longer than this, if they take it at all.
_SHORTEST_TURN_S = 2e-4


class BlockTimes:
    """Wall-clock seconds per block. One that takes longer than it lasts misses its deadline.

    A block that was late only by the time it stood in line for a processor is `preempted` instead:
    a live host runs its audio thread ahead of other programs.
    """

    def __init__(self, deadline: float) -> None:
        self.deadline = deadline
        self.count = self.missed = self.preempted = 0
        self.total = self.longest = 0.0
        self._histogram = Counter[int]()
        self._queued, self._queued_at = 0.0, -math.inf

    def timed(self, process: Callable[[Samples], Any], block: Samples) -> Any:
        """Process one block, and count it."""
        if time.perf_counter() - self._queued_at > _SHORTEST_TURN_S:
            self._queued, self._queued_at = _queued_seconds(), time.perf_counter()
        started = time.perf_counter()
        answer = process(block)
        seconds = max(time.perf_counter() - started, 1e-9)
        if seconds > self.deadline:
            is_own_fault = seconds - (_queued_seconds() - self._queued) > self.deadline
            self.missed += is_own_fault
            self.preempted += not is_own_fault
        self.count += 1
        self.total += seconds
        self.longest = max(self.longest, seconds)
        self._histogram[math.ceil(math.log(seconds) * _STEPS_PER_E)] += 1
        return answer

    @property
    def realtime_factor(self) -> float:
        """Seconds of audio made per second. Above 1 is faster than real time."""
        return self.count * self.deadline / self.total

    def quantile(self, share: float) -> float:
        """Return the time that this share of the blocks stayed within, to 1%."""
        within = 0
        for step, count in sorted(self._histogram.items()):
            within += count
            if within >= share * self.count:
                return min(math.exp(step / _STEPS_PER_E), self.longest)
        return self.longest


def _queued_seconds() -> float:
    """How long this thread has been ready to run but not running. Only Linux tells."""
    with suppress(OSError):
        return int(Path("/proc/thread-self/schedstat").read_bytes().split()[1]) / 1e9
    return 0.0
