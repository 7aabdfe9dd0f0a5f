"""A test bench for audio software: does it work, how well, and how fast?

The names here are public, and are imported on first use so that the command line starts quickly.
"""

from importlib import import_module

__version__ = "0.1.0"

# Not imported from `typing`, which would double the cost of importing this package.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from earbench.commands.batch.run import run_batch as run_batch
    from earbench.commands.calibrate.run import calibrate as calibrate
    from earbench.commands.compare import compare as compare
    from earbench.commands.compare import find_run as find_run
    from earbench.commands.identifiers.robustness.run import run_robustness as run_robustness
    from earbench.commands.identifiers.scale.run import run_scale as run_scale
    from earbench.commands.match.run import match_file as match_file
    from earbench.commands.score.diarization import score_diarization as score_diarization
    from earbench.commands.score.fingerprinting import score_baf as score_baf
    from earbench.commands.score.fingerprinting import score_pexeso as score_pexeso
    from earbench.commands.score.run import score as score
    from earbench.commands.score.text import score_text as score_text
    from earbench.commands.suites.bench.run import run_bench as run_bench
    from earbench.commands.suites.commits.bisect import run_bisect as run_bisect
    from earbench.commands.suites.detect import run_detect as run_detect
    from earbench.commands.suites.test import run_suite as run_suite
    from earbench.commands.synthesis.distance import compare_distance as compare_distance
    from earbench.commands.synthesis.folder_run import Comparing as Comparing
    from earbench.commands.synthesis.latency import run_latency as run_latency
    from earbench.commands.synthesis.paired import compare_loudness as compare_loudness
    from earbench.commands.synthesis.paired import compare_pitch as compare_pitch
    from earbench.commands.synthesis.render import render_folder as render_folder
    from earbench.commands.synthesis.response import run_response as run_response
    from earbench.commands.synthesis.timbre import compare_timbre as compare_timbre
    from earbench.core.events import Event as Event
    from earbench.core.events import Events as Events
    from earbench.core.measurements import Measurement as Measurement
    from earbench.entries.pattern_files import read_patterns as read_patterns
    from earbench.errors import EarbenchError as EarbenchError
    from earbench.formats import read_annotations as read_annotations
    from earbench.report import write_report as write_report
    from earbench.runs import Run as Run
    from earbench.scoring import Scoring as Scoring

_MODULES = {
    "Comparing": "commands.synthesis.folder_run",
    "EarbenchError": "errors",
    "Event": "core.events",
    "Events": "core.events",
    "Measurement": "core.measurements",
    "Run": "runs",
    "Scoring": "scoring",
    "calibrate": "commands.calibrate.run",
    "compare": "commands.compare",
    "compare_distance": "commands.synthesis.distance",
    "compare_loudness": "commands.synthesis.paired",
    "compare_pitch": "commands.synthesis.paired",
    "compare_timbre": "commands.synthesis.timbre",
    "find_run": "commands.compare",
    "match_file": "commands.match.run",
    "read_annotations": "formats",
    "read_patterns": "entries.pattern_files",
    "render_folder": "commands.synthesis.render",
    "run_batch": "commands.batch.run",
    "run_bench": "commands.suites.bench.run",
    "run_bisect": "commands.suites.commits.bisect",
    "run_detect": "commands.suites.detect",
    "run_latency": "commands.synthesis.latency",
    "run_response": "commands.synthesis.response",
    "run_robustness": "commands.identifiers.robustness.run",
    "run_scale": "commands.identifiers.scale.run",
    "run_suite": "commands.suites.test",
    "score": "commands.score.run",
    "score_baf": "commands.score.fingerprinting",
    "score_diarization": "commands.score.diarization",
    "score_pexeso": "commands.score.fingerprinting",
    "score_text": "commands.score.text",
    "write_report": "report",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'earbench' has no attribute {name!r}")
    return getattr(import_module(f"earbench.{_MODULES[name]}"), name)
