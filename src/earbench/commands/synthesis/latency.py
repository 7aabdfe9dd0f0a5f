"""`earbench latency`: how late a synthesizer answers."""

import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from earbench.commands.shared.gates import check_requirements, read_requirements
from earbench.commands.shared.options import takes_options
from earbench.commands.synthesis.models import ModelOptions
from earbench.core.details.summary import Column, declare
from earbench.core.details.synthesis import LatencyTrials
from earbench.errors import ToolError
from earbench.runs import Run, RunStore, new_run
from earbench.runs.store import usable_home
from earbench.support.secrets.variables import Settings
from earbench.synth.latency import figures
from earbench.synth.latency.signals import BurstMaker
from earbench.synth.latency.timing import BlockTimes
from earbench.synth.latency.trials import Bench, Method, Trials
from earbench.synth.measures.latency import IN_SAMPLES
from earbench.synth.models.synthesizer import Model
from earbench.synth.nas_eval import latency_files
from earbench.synth.nas_eval.suite_config import TestSuiteConfig
from earbench.tasks.audio.programs import TRIALS_OF_A_PROGRAM
from earbench.tools.python.hosted_models import load_supervised, trial_counter

# A trial has up to a second of silence before its burst, and one after.
_SILENCE_S = 2
_USUAL_TRIALS = 500


@dataclass(frozen=True)
class _Measured:
    """What the model's process sends back."""

    tests: dict[str, Trials]
    block_times: BlockTimes | None
    warnings: list[str]
    environment: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class LatencyOptions(ModelOptions):
    """The arguments of `run_latency`.

    Attributes:
        iterations: Trials of each test signal: by default 500, and 3 for a program.
        suite: The test signals.
        detector: What finds the onset.
        offsets: Also measure how late the sound ends.
        legacy: Use nas-eval's detectors and harmonic signal.
        output: A file for nas-eval's results.
        require: Measurements that must hold, such as "latency_ms<10".
        log: A file for nas-eval's log of every trial.
    """

    iterations: int | None = None
    suite: TestSuiteConfig | None = None
    detector: str = "combined"
    offsets: bool = False
    legacy: bool = False
    output: Path | None = None
    log: Path | None = None
    require: Collection[str] = ()
    seed: int = 42


@takes_options(LatencyOptions)
def run_latency(options: LatencyOptions) -> Run:
    """Play bursts of sound to a model, and return the saved run.

    With `block_size`, each block is timed too. A model that crashes or hangs raises `ToolError`.

    >>> run_latency("model.py:delay", sample_rate=16000, iterations=2).status
    'passed'
    """
    block_size, legacy = options.block_size, options.legacy
    suite = TestSuiteConfig() if options.suite is None else options.suite
    gates = read_requirements(options.require, [metric.name for metric in figures.METRICS])
    usable_home()
    with options.hosted(_load) as host:
        rate = options.working_rate(host)
        usual = TRIALS_OF_A_PROGRAM if options.is_program else _USUAL_TRIALS
        method = Method(
            rate,
            usual if options.iterations is None else options.iterations,
            options.detector,
            options.offsets,
            options.seed,
            legacy,
            block_size,
        )
        bursts = method.bursts(suite)
        settings = asdict(method) | {
            "model": options.shown,
            "config": Settings.of(options.config or {}).shown,
            "device": options.device,
            "tests": list(bursts),
        }
        run = new_run("latency", options.subject, settings, options.command)
        trial_s = max(test.length for test in suite) / rate + _SILENCE_S
        measured = host.apply(partial(_measure, method, bursts), trial_s, options.progress)
        is_chopped = False
        # A model that takes only single blocks may crash on a whole signal.
        with suppress(ToolError):
            if block_size:
                compare = partial(Model.is_chopped_by, block_size=block_size, sample_rate=rate)
                is_chopped = host.apply(compare, trial_s)

    tests, block_times = measured.tests, measured.block_times
    where = {"tool": options.name}
    run.environment |= measured.environment
    run.measurements = figures.measurements(tests, method, block_times, where)
    run.warnings = [*measured.warnings, *figures.warnings(tests, method, block_times)]
    if is_chopped:
        run.warnings.append(
            "The model keeps no state between blocks, and sounds different without them. If it is "
            "not a streaming model, its latency is wrong here: leave --block-size out."
        )
    delays = figures.host_latencies(tests, method)
    by_test = {
        name: {"latency": delays[name], "onset": x.latency, "xcorr": x.xcorr, "offset": x.offset}
        for name, x in tests.items()
    }
    columns = [Column(metric.title, metric.name) for metric in (IN_SAMPLES, figures.SPEED)]
    run.details = [
        LatencyTrials(rate, block_size, legacy, by_test).at(where),
        declare(figures.METRICS, where, columns=columns, sampled="trials", in_full=True),
    ]
    check_requirements(gates, run)
    RunStore().save(run)
    if options.output:
        results = latency_files.results(tests, method)
        latency_files.write(results, options.output, latency_files.RESULTS)
    if options.log:
        latency_files.write(latency_files.log(tests), options.log, latency_files.LOG)
    return run


def _load(model: str, device: str, config: Mapping[str, Any], mono: bool) -> Model:
    """Import what the trials need now, within the time for loading and not that of a trial."""
    import_module("scipy.fft")
    return load_supervised(model, device, config, mono)


def _measure(method: Method, bursts: Mapping[str, BurstMaker], model: Model) -> _Measured:
    bench = Bench(model, method)
    tests = bench.run_all(bursts, trial_counter())
    environment = {}
    if torch := sys.modules.get("torch"):
        environment = {"torch": torch.__version__, "torch_threads": torch.get_num_threads()}
    return _Measured(tests, bench.block_times, model.warnings, environment)
