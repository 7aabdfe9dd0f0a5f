"""Measure a PyTorch model's latency with ModelWrapper, TestSuiteConfig and NeuralLatencyEvaluator.

    pip install ".[torch]"
    python examples/basic_latency.py [--device cpu] [--save results.json] [--log trials.json]

The same wrapper works on the command line: earbench latency examples/basic_latency.py:Wrapped
"""

import argparse

import torch

from earbench.synth import ModelWrapper, NeuralLatencyEvaluator, TestSuiteConfig


class LateOverdrive(torch.nn.Module):
    """Stands in for your model: it distorts its input, and answers 480 samples late."""

    def __init__(self):
        super().__init__()
        self.register_buffer("pending", torch.zeros(1, 1, 480))

    def forward(self, x):
        queue = torch.cat([self.pending, torch.tanh(2 * x)], dim=-1)
        answer, self.pending = queue.split([x.shape[-1], 480], dim=-1)
        return answer


class Wrapped(ModelWrapper):
    """Tells the evaluator how to run the model, how to clear it, and its rate."""

    def __init__(self):
        super().__init__()
        self.effect = LateOverdrive()

    def forward(self, x):
        # Both x and the result are shaped (1, 1, samples).
        return self.effect(x)

    def reset(self):
        self.effect.pending.zero_()

    def sample_rate(self):
        return 48000


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--save", metavar="FILE", help="write each test's statistics")
    parser.add_argument("--log", metavar="FILE", help="write every trial")
    options = parser.parse_args()

    # Every combination is a test: here, two sources at two levels.
    suite = TestSuiteConfig(sources=["white_noise", "harmonic"], lengths=[4096], decibels=[0, -20])
    model = Wrapped().to(options.device).eval()
    evaluator = NeuralLatencyEvaluator(model, iterations_per_test=50, test_suite=suite)
    results = evaluator.evaluate()

    samples = results["white_noise_4096_0dB_decay"]["latency"]["median"]
    print(f"Loud noise is answered after {1000 * samples / results['sample_rate']:.1f} ms.")
    if options.save:
        evaluator.save_results(options.save)
    if options.log:
        evaluator.save_log(options.log)


if __name__ == "__main__":
    main()
