"""Measures of synthesizers: pitch, loudness, timbre, distance and latency.

The names here load on first use, so that importing a submodule stays light.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from earbench.synth.nas_eval.evaluator import NeuralLatencyEvaluator
    from earbench.synth.nas_eval.suite_config import TestSuiteConfig
    from earbench.synth.nas_eval.wrapper import ModelWrapper

# ONNX Runtime, which some measures and models use, would otherwise report on its use to its maker.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = ["ModelWrapper", "NeuralLatencyEvaluator", "TestSuiteConfig"]

_HOMES = {
    "ModelWrapper": "nas_eval.wrapper",
    "NeuralLatencyEvaluator": "nas_eval.evaluator",
    "TestSuiteConfig": "nas_eval.suite_config",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
