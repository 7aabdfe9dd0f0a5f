"""`earbench latency`: how late a synthesizer answers.

The run has one detail of the kind "latency_trials": {"sample_rate", "block_size", "legacy",
"tests": {name: {"latency", "xcorr", "offset"}}}. Each list holds samples by trial, null if missed.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from earbench import outputs
from earbench.errors import EarbenchError
from earbench.measurements import Detail
from earbench.runs import Run, RunStore, new_run
from earbench.runs.store import usable_home
from earbench.synth.latency import figures
from earbench.synth.latency.signals import TestSuiteConfig
from earbench.synth.latency.trials import Bench, Method
from earbench.synth.models import load_model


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
    output: Path | None = None,
    log: Path | None = None,
    progress: Callable[[int, int], None] | None = None,
    command: Sequence[str] = (),
) -> Run:
    """Play `iterations` bursts of each test signal to a model; save the run and return it.

    `model` is `file.py:name` or a TorchScript file, and `config` its keyword arguments. With
    `block_size` it is fed block by block, and timed. `output` and `log` are files to write in
    nas-eval's layouts.
    """
    suite = TestSuiteConfig() if suite is None else suite
    usable_home()
    loaded = load_model(model, device=device, config=config)
    rate = loaded.rate(sample_rate)
    if rate is None:
        raise EarbenchError(f"{model}: it does not state its sample rate. Add it, as --sr 44100.")
    method = Method(rate, iterations, detector, offsets, seed, legacy, block_size)
    bursts = method.bursts(suite)
    settings = asdict(method) | {
        "model": str(model),
        "config": dict(config or {}),
        "device": device,
        "tests": list(bursts),
        "headline": "latency_samples",
    }
    run = new_run("latency", str(Path(model).absolute()), settings, command)
    if torch := sys.modules.get("torch"):
        run.environment |= {"torch": torch.__version__, "torch_threads": torch.get_num_threads()}
    bench = Bench(loaded, method)
    tests = bench.run_all(bursts, progress)

    where = {"tool": Path(model).name}
    run.measurements = figures.measurements(tests, method, bench.block_times, where)
    run.warnings = [*loaded.warnings, *figures.warnings(tests, method, bench.block_times)]
    if block_size and loaded.is_chopped_by(block_size, rate):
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
