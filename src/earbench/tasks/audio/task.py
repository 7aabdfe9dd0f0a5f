"""From a `tools` entry to a tool that returns audio."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path, PurePath
from typing import Any

from earbench.audio import AUDIO_SUFFIXES
from earbench.entries.tools import (
    allowance_of,
    build_tool,
    depends_of,
    existing_paths,
    kind_of,
    python_entry,
    settings_of,
    variables_of,
)
from earbench.runs import default_home
from earbench.suite.model import LATENCY_UNITS, Gate, Test
from earbench.suite.schema import SuiteSection, ToolSection
from earbench.tasks.detection.results import Reader
from earbench.tools.tool import Tool

# These need no pitch tracker, whose model is large.
_USUAL_MEASURES = ("loudness", "distance")
_FOR_EVENTS = ("result_regex", "columns", "label", "patterns")


def returns_audio(section: ToolSection) -> bool:
    """Whether a tool is a synthesizer: it says so, is a model, or names audio as its results."""
    if section.returns:
        return section.returns == "audio"
    ending = PurePath(section.result_pattern or section.results or "").suffix.lower()
    return section.model is not None or ending in AUDIO_SUFFIXES


def audio_metrics() -> list[str]:
    """Return the measurements that `require` may name for a synthesizer."""
    from earbench.synth.metrics import PAIR_METRICS

    return [*PAIR_METRICS, *LATENCY_UNITS]


def build_synthesizer(
    name: str,
    section: ToolSection,
    suite: SuiteSection,
    tests: Sequence[Test],
    gates: list[Gate],
    *,
    has_conditions: bool,
) -> Tool:
    """Make a synthesizer that is measured as the suite says, and as its gates need."""
    from earbench.synth.features import require_tracker
    from earbench.synth.metrics import FAMILIES, PAIR_METRICS
    from earbench.tools.synthesizers import ModelTool, Synthesizer

    for key in section.given(*_FOR_EVENTS):
        raise section.place.error(key, "this is for events, and the tool returns audio.")
    if any(test.expectations or test.truth is not None for test in tests):
        message = f"{name!r} returns audio, so no events can be expected of it. Use `require`."
        raise suite.place.error("tests", message)
    wanted = {PAIR_METRICS[gate.metric].family for gate in gates if gate.metric in PAIR_METRICS}
    wanted |= set(suite.measures or ([] if wanted else _USUAL_MEASURES))  # type: ignore[arg-type]
    if has_conditions and "pitch" not in wanted:
        # A sweep needs a share that can fall to half.
        wanted.add("loudness")
    if "pitch" in wanted:
        with suite.place.blaming("pitch"):
            require_tracker(suite.pitch)
    source = _source(name, section, suite.tool_configs.get(name) or {}, [x.path for x in tests])
    wants_latency = "latency" in wanted or any(gate.metric in LATENCY_UNITS for gate in gates)
    if isinstance(source, ModelTool) and wants_latency:
        source = replace(source, with_latency=True)
    families = tuple(family for family in FAMILIES if family in wanted)
    return Synthesizer(source, families, suite.pitch, default_home() / "cache" / "sounds")


def _source(
    name: str, section: ToolSection, overrides: Mapping[str, Any], recordings: list[Path]
) -> Tool:
    from earbench.tools.python.model import MODEL_HOST
    from earbench.tools.synthesizers import AudioProgram, ModelTool, SavedAudio

    kind, folder = kind_of(name, section), section.place.path.parent
    if kind == "executable":
        if section.result_stream == "stderr":
            raise section.place.error("result_stream", "audio comes in a file, or on stdout.")
        program: Any = build_tool(name, section, overrides, recordings)
        return AudioProgram(**{x.name: getattr(program, x.name) for x in fields(program)})
    with section.place.blaming(kind):
        if kind == "results":
            paths = existing_paths([str(section.results)], folder, audio=True)
            return SavedAudio.load(name, paths, recordings)
        spec = str(section.model or section.python)
        if ":" in spec:
            spec = python_entry(section, kind)
        else:
            existing_paths([spec], folder)
    return ModelTool(
        name, MODEL_HOST, folder, settings_of(section, {**section.config, **overrides}), Reader(),
        allowance_of(section), section.sample_rate, depends=depends_of(section), spec=spec,
        device=section.device, block_size=section.block_size, variables=variables_of(section),
    )  # fmt: skip
