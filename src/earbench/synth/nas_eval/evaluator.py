"""The latency evaluator, with the interface of nas-eval's."""

import os
import warnings
from typing import Any

from earbench.core.measurements import Measurement
from earbench.errors import EarbenchError
from earbench.support import outputs
from earbench.synth.latency import figures
from earbench.synth.latency.signals import BurstMaker
from earbench.synth.latency.trials import Bench, Method, Trials
from earbench.synth.models.synthesizer import Model
from earbench.synth.nas_eval import latency_files
from earbench.synth.nas_eval.suite_config import TestSuiteConfig


class NeuralLatencyEvaluator:
    """Measures how long a model takes to answer bursts of sound, in samples.

    `model` is a `ModelWrapper`, any PyTorch module, or a function of NumPy samples. It is used as
    it is, so call `eval()` and `to()` yourself. It runs in your own process, with no time limit.
    One that does not state its rate needs `sample_rate`.

    `legacy` gives nas-eval's numbers. With `block_size`, the model is fed block by block, and
    timed. `verbose` prints a line for each test. After `evaluate`, `measurements` holds the figures
    that `earbench latency` reports, and `eval_log` holds every trial.

    The results have nas-eval's keys. Each test also has `median`, `p5`, `p95`, `xcorr_latency`,
    `trials`, `missed_trials`, `negative_trials` and `legacy`. A missed trial is None in the log.

    >>> def delay(samples):
    ...     return np.pad(samples, (100, 0))[: len(samples)]
    >>> suite = TestSuiteConfig(sources=["white_noise"], lengths=[4096], decibels=[0])
    >>> evaluator = NeuralLatencyEvaluator(delay, 5, suite, sample_rate=16000, verbose=False)
    >>> evaluator.evaluate()["white_noise_4096_0dB_decay"]["latency"]["median"]
    100.0
    >>> evaluator.save_results("results.json")
    >>> evaluator.save_log("log.json")
    """

    def __init__(
        self,
        model: Any,
        iterations_per_test: int = 500,
        test_suite: TestSuiteConfig | None = None,
        onset_detection: str = "combined",
        eval_offset: bool = False,
        seed: int = 42,
        *,
        sample_rate: int | None = None,
        block_size: int | None = None,
        legacy: bool = False,
        verbose: bool = True,
    ) -> None:
        self.model = model
        self.iterations_per_test = iterations_per_test
        self.test_suite = TestSuiteConfig() if test_suite is None else test_suite
        self.signal_generators: dict[str, BurstMaker] = {}
        self.eval_log: dict[str, dict[str, list[Any]]] = {}
        # The figures that `earbench latency` reports, once evaluated.
        self.measurements: list[Measurement] = []
        self._options: dict[str, Any] = {
            "detector": onset_detection,
            "offsets": eval_offset,
            "seed": seed,
            "legacy": legacy,
            "block_size": block_size,
        }
        self._sample_rate, self._verbose = sample_rate, verbose
        self._results: dict[str, Any] = {}
        self._prepare()

    def create_test_suite(self) -> TestSuiteConfig | None:
        """Fill `signal_generators` from `test_suite`.

        An override may change either of them, or return a `TestSuiteConfig` to use instead.
        """
        self.signal_generators = self._prepare()[1].bursts(self.test_suite)
        return None

    def evaluate(self) -> dict[str, Any]:
        """Run every test, and return what `save_results` writes."""
        model, method = self._prepare()
        if (suite := self.create_test_suite()) is not None:
            self.signal_generators = method.bursts(suite)
        if not self.signal_generators:
            raise EarbenchError(
                "create_test_suite() made no tests. Call super().create_test_suite() in it, or "
                "return a TestSuiteConfig."
            )
        bench = Bench(model, method)
        tests = {}
        for name, make_burst in self.signal_generators.items():
            tests[name] = bench.run(name, make_burst)
            if self._verbose:
                print(f"{name}: {_summary(tests[name])}", flush=True)
        self.eval_log = latency_files.log(tests)
        self.measurements = figures.measurements(tests, method, bench.block_times, {})
        self._results = latency_files.results(tests, method)
        for warning in figures.warnings(tests, method, bench.block_times):
            warnings.warn(warning, stacklevel=2)
        return self._results

    def save_results(self, outfile: str | os.PathLike[str]) -> None:
        """Write each test's statistics as JSON."""
        self._save(self._results, outfile, latency_files.RESULTS)

    def save_log(self, outfile: str | os.PathLike[str]) -> None:
        """Write every trial as JSON. A missed one is null."""
        self._save(self.eval_log, outfile, latency_files.LOG)

    def _prepare(self) -> tuple[Model, Method]:
        """Done anew each time, as a script may move the model or change a setting in between."""
        model = Model.around(self.model)
        rate = model.rate(self._sample_rate)
        if rate is None:
            raise EarbenchError(
                f"{model.name}: it does not state its rate. Give it a sample_rate() method, or "
                "pass sample_rate= to the evaluator."
            )
        return model, Method(rate, self.iterations_per_test, **self._options)

    def _save(
        self, data: dict[str, Any], outfile: str | os.PathLike[str], kind: outputs.Kind
    ) -> None:
        if not self._results:
            raise EarbenchError("There is nothing to save yet. Call evaluate() first.")
        latency_files.write(data, outfile, kind)


def _summary(trials: Trials) -> str:
    found = figures.statistics(trials.latency)
    missed = f"{trials.latency.count(None)} of {len(trials.latency)} trials missed"
    if found["median"] is None:
        return missed
    return f"latency {found['median']:g} samples, jitter {found['std']:.1f}, {missed}"
