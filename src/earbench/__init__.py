"""A test bench for audio software: does it work, how well, and how fast?

The names here are public, and are imported on first use so that the command line starts quickly.
"""

from importlib import import_module

__version__ = "0.1.0"

# Not imported from `typing`, which would double the cost of importing this package.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from earbench.errors import EarbenchError as EarbenchError
    from earbench.events import Event as Event
    from earbench.events import Events as Events
    from earbench.experiments.bench import run_bench as run_bench
    from earbench.experiments.compare import compare as compare
    from earbench.experiments.compare import find_run as find_run
    from earbench.experiments.robustness import run_robustness as run_robustness
    from earbench.experiments.scale import run_scale as run_scale
    from earbench.experiments.score import score as score
    from earbench.experiments.test import run_suite as run_suite
    from earbench.formats import read_annotations as read_annotations
    from earbench.measurements import Measurement as Measurement
    from earbench.report import write_report as write_report
    from earbench.runs import Run as Run
    from earbench.scoring import Scoring as Scoring

_MODULES = {
    "EarbenchError": "errors",
    "Event": "events",
    "Events": "events",
    "Measurement": "measurements",
    "Run": "runs",
    "Scoring": "scoring",
    "compare": "experiments.compare",
    "find_run": "experiments.compare",
    "read_annotations": "formats",
    "run_bench": "experiments.bench",
    "run_robustness": "experiments.robustness",
    "run_scale": "experiments.scale",
    "run_suite": "experiments.test",
    "score": "experiments.score",
    "write_report": "report",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'earbench' has no attribute {name!r}")
    return getattr(import_module(f"earbench.{_MODULES[name]}"), name)
