"""`earbench latency`: how late a synthesizer answers.

The run has one detail of the kind "latency_trials": {"sample_rate", "block_size", "legacy",
"tests": {name: {"latency", "xcorr", "offset"}}}. Each list holds samples by trial, null if missed.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from earbench.core.measurements import Detail
from earbench.errors import EarbenchError, ToolError
from earbench.runs import Run, RunStore, new_run
from earbench.runs.store import usable_home
from earbench.support import outputs
from earbench.support.secrets.variables import Settings
from earbench.synth.latency import figures
from earbench.synth.latency.signals import BurstMaker, TestSuiteConfig
from earbench.synth.latency.timing import BlockTimes
from earbench.synth.latency.trials import Bench, Method, Trials
from earbench.synth.models.synthesizer import Model
from earbench.tools.python.hosted_models import load_supervised, trial_counter
from earbench.tools.python.hosting import hosting
from earbench.tools.supervision import Allowance

# A trial has up to a second of silence before its burst, and one after.
_SILENCE_S = 2


@dataclass(frozen=True)
class _Measured:
    """What the model's process sends back."""

    tests: dict[str, Trials]
    block_times: BlockTimes | None
    warnings: list[str]
    environment: dict[str, Any]


def run_latency(
    model: str,
    *,
    sample_rate: int | None = None,
    iterations: int = 500,
    suite: TestSuiteConfig | None = None,
    detector: str = "combined",
    offsets: bool = False,
    block_size: int | None = None,
    legacy: bool = False,
    device: str = "cpu",
    config: Mapping[str, Any] | None = None,
    seed: int = 42,
    timeout: float | None = None,
    load_timeout: float | None = None,
    output: Path | None = None,
    log: Path | None = None,
    progress: Callable[[int, int], None] | None = None,
    command: Sequence[str] = (),
) -> Run:
    """Play `iterations` bursts of each test signal to a model; save the run and return it.

    `model` is `file.py:name` or a TorchScript file, and `config` its keyword arguments. With
    `block_size` it is fed block by block, and timed. `output` and `log` are files to write in
    nas-eval's layouts.

    The model runs in a child process, and is timed there. It has `load_timeout` seconds to load and
    `timeout` for each trial. One that crashes or hangs raises `ToolError`.
    """
    suite = TestSuiteConfig() if suite is None else suite
    usable_home()
    allowance = Allowance(timeout, load_timeout_s=load_timeout)
    model_settings = Settings.of(config or {})
    load = partial(_load, str(model), device, dict(model_settings))
    with hosting(str(model), load, allowance, has_secrets=bool(model_settings.secrets)) as host:
        rate = host.apply(partial(Model.rate, asked=sample_rate))
        if rate is None:
            raise EarbenchError(
                f"{model}: it does not state its sample rate. Add it, as --sr 44100."
            )
        method = Method(rate, iterations, detector, offsets, seed, legacy, block_size)
        bursts = method.bursts(suite)
        settings = asdict(method) | {
            "model": str(model),
            "config": model_settings.shown,
            "device": device,
            "tests": list(bursts),
            "headline": "latency_samples",
        }
        run = new_run("latency", str(Path(model).absolute()), settings, command)
        trial_s = max(test.length for test in suite) / rate + _SILENCE_S
        measured = host.apply(partial(_measure, method, bursts), trial_s, progress)
        is_chopped = False
        # A model that takes only single blocks may crash on a whole signal.
        with suppress(ToolError):
            if block_size:
                compare = partial(Model.is_chopped_by, block_size=block_size, sample_rate=rate)
                is_chopped = host.apply(compare, trial_s)

    tests, block_times = measured.tests, measured.block_times
    where = {"tool": Path(model).name}
    run.environment |= measured.environment
    run.measurements = figures.measurements(tests, method, block_times, where)
    run.warnings = [*measured.warnings, *figures.warnings(tests, method, block_times)]
    if is_chopped:
        run.warnings.append(
            "The model keeps no state between blocks, and sounds different without them. If it is "
            "not a streaming model, its latency is wrong here: leave --block-size out."
        )
    by_test = {
        name: {"latency": trials.latency, "xcorr": trials.xcorr, "offset": trials.offset}
        for name, trials in tests.items()
    }
    facts = {"sample_rate": rate, "block_size": block_size, "legacy": legacy}
    run.details = [Detail("latency_trials", where, facts | {"tests": by_test})]
    RunStore().save(run)
    if output:
        figures.write_layout(figures.results_layout(tests, method), output, outputs.LATENCY_RESULTS)
    if log:
        figures.write_layout(figures.log_layout(tests), log, outputs.LATENCY_LOG)
    return run


def _load(model: str, device: str, config: Mapping[str, Any]) -> Model:
    """Defined here so that the child imports this module within the time for loading."""
    return load_supervised(model, device, config)


def _measure(method: Method, bursts: Mapping[str, BurstMaker], model: Model) -> _Measured:
    bench = Bench(model, method)
    tests = bench.run_all(bursts, trial_counter())
    environment = {}
    if torch := sys.modules.get("torch"):
        environment = {"torch": torch.__version__, "torch_threads": torch.get_num_threads()}
    return _Measured(tests, bench.block_times, model.warnings, environment)
