"""Playing bursts to a model, and noting when it answers."""

import math
import numbers
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from earbench.audio import Samples
from earbench.errors import EarbenchError, suggest
from earbench.support.progress import Progress
from earbench.support.seeding import seeded
from earbench.synth.latency.onsets import DETECTORS, Answer
from earbench.synth.latency.signals import LEAD, Burst, BurstMaker, Draws, place
from earbench.synth.latency.timing import BlockTimes
from earbench.synth.models.synthesizer import Model, require_block_size, to_multiple
from earbench.synth.nas_eval import onsets as legacy
from earbench.synth.sound import HIGHEST_RATE, LOWEST_RATE

_MOST_ITERATIONS = 100_000
_WARM_UP_BLOCKS = 16
_MOST_PADDING = 1 << 18


@dataclass(frozen=True)
class Method:
    """How to measure. `legacy` gives nas-eval's detectors and harmonic signal."""

    sample_rate: int
    iterations: int = 500
    detector: str = "combined"
    offsets: bool = False
    seed: int = 42
    legacy: bool = False
    block_size: int | None = None

    def __post_init__(self) -> None:
        for name, value, least, most in (
            ("sample rate", self.sample_rate, LOWEST_RATE, HIGHEST_RATE),
            ("number of iterations", self.iterations, 1, _MOST_ITERATIONS),
        ):
            if not isinstance(value, numbers.Integral) or not least <= value <= most:
                raise EarbenchError(f"The {name} must be {least:,} to {most:,}, not {value!r}.")
        if self.detector not in DETECTORS:
            hint = suggest(str(self.detector), DETECTORS)
            raise EarbenchError(f"{self.detector!r} is not an onset detector. {hint}")
        require_block_size(self.block_size)

    def bursts(self, suite: Iterable[Burst]) -> dict[str, BurstMaker]:
        """Return what makes each test's bursts, by the test's name."""
        return {
            test.name: partial(test.draw, sample_rate=self.sample_rate, legacy=self.legacy)
            for test in suite
        }


@dataclass
class Trials:
    """One test signal's trials, in samples. None stands for nothing found."""

    latency: list[int | None] = field(default_factory=list)
    xcorr: list[int | None] = field(default_factory=list)
    offset: list[int | None] = field(default_factory=list)
    facts: list[dict[str, float]] = field(default_factory=list)
    # How many trials each detector decided, and how many had each flaw.
    detectors: Counter[str] = field(default_factory=Counter)
    flaws: Counter[str] = field(default_factory=Counter)


class Bench:
    """Runs one model's trials. `block_times` gathers the timing of all of them."""

    def __init__(self, model: Model, method: Method) -> None:
        self._model, self._method = model, method
        size = method.block_size
        self.block_times = BlockTimes(size / method.sample_rate) if size else None

    def run_all(
        self, bursts: Mapping[str, BurstMaker], progress: Progress | None = None
    ) -> dict[str, Trials]:
        """Run every test. `progress` is told how many trials are done, and of how many."""
        total = len(bursts) * self._method.iterations
        done = iter(range(1, total + 1))
        tick = (lambda: progress(next(done), total)) if progress else None
        return {name: self.run(name, make, tick) for name, make in bursts.items()}

    def run(
        self, name: str, make_burst: BurstMaker, tick: Callable[[], None] | None = None
    ) -> Trials:
        """Run one test. Each starts from the seed, so none depends on the others."""
        method, trials = self._method, Trials()
        self._warm_up()
        # The bursts repeat from test to test, but a model's own chance need not.
        with seeded(method.seed ^ zlib.crc32(name.encode())):
            draws = Draws(method.seed)
            for _ in range(method.iterations):
                burst, facts = make_burst(draws)
                signal, start = place(burst, draws, method.sample_rate)
                self._judge(self._play(signal, trials.flaws), burst, start, trials)
                if facts:
                    trials.facts.append(facts)
                if tick:
                    tick()
        return trials

    def _warm_up(self) -> None:
        """Keep compilation and first allocations out of the block times."""
        method = self._method
        if method.block_size and self.block_times and not self.block_times.count:
            with seeded(method.seed):
                self._model.reset()
                silence = np.zeros(_WARM_UP_BLOCKS * method.block_size, np.float32)
                self._model.stream(silence, method.sample_rate, method.block_size)

    def _play(self, signal: Samples, flaws: Counter[str]) -> Samples | None:
        """Return the model's first channel, as long as the signal, or None if it is not finite."""
        model, method = self._model, self._method
        model.reset()
        if method.block_size and self.block_times:
            timer = self.block_times.timed
            output = model.stream(signal, method.sample_rate, method.block_size, timer)
        else:
            # A wrapper may count on both its own block size and the usual multiple.
            multiple = math.lcm(LEAD, model.block_size or 1)
            given = to_multiple(
                signal, multiple if multiple <= _MOST_PADDING else model.block_size or 1
            )
            output = model.process(given, method.sample_rate)
            flaws["shorter"] += len(output) < len(given)
            flaws["other_rate"] += len(output) > len(given) + method.sample_rate // 2
        flaws["channels"] += output.ndim == 2
        output = (output[:, 0] if output.ndim == 2 else output)[: len(signal)]
        # Past this, squares overflow single precision.
        if not -1e12 < output.min() <= output.max() < 1e12:
            flaws["not_finite"] += 1
            return None
        return to_multiple(output, len(signal)) if len(output) < len(signal) else output

    def _judge(self, output: Samples | None, burst: Samples, start: int, trials: Trials) -> None:
        method = self._method
        latency = lag = offset = None
        if output is not None:
            answer = Answer(output, burst, start, method.sample_rate)
            if method.legacy and method.detector in legacy.DETECTORS:
                latency = legacy.latency(output, start, method.sample_rate, method.detector)
            else:
                latency, detector = answer.latency(method.detector)
                trials.detectors[detector] += latency is not None
            lag = answer.correlation_lag
            if method.offsets:
                offset = (
                    legacy.offset(output, start + len(burst)) if method.legacy else answer.offset()
                )
        trials.latency.append(latency)
        trials.xcorr.append(lag)
        if method.offsets:
            trials.offset.append(offset)
