"""The page of the Python API, from signatures and docstrings."""

import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from operator import attrgetter
from typing import Any

import earbench
from manual.reference.page import Page

# What is public in each module. All else is internal, even if the module's `__all__` has it.
PUBLIC = {
    "earbench": f"""
        {" ".join(earbench.__all__)}
        Events.to_dataframe Measurement.is_overall
        Run.exit_code Run.detections Run.mistakes Run.to_dataframe Run.to_json
    """,
    "earbench.audio": """
        read_audio open_audio measure_audio Audio Audio.duration AudioInfo
        AudioStream AudioStream.blocks
    """,
    "earbench.conditions": """
        parse_conditions write_audio Parameter
        Condition Condition.apply Condition.text Condition.files Condition.is_clean
        Degraded Degraded.from_source Degraded.to_source
    """,
    "earbench.errors": "AudioError",
    "earbench.fingerprint": """
        Index Index.store Index.store_samples Index.store_cached Index.query Index.query_samples
        Index.listen Index.duplicates Index.tracks Index.delete Index.missing Index.prune
        Index.relocate Index.clear Index.stats Index.verify cache_fingerprints
        Listener Listener.hear Listener.announce Listener.finish
        Match Track Outcome Duplicates Overlap Stats
    """,
    "earbench.formats": "Annotations events_from_records",
    "earbench.patterns": """
        pattern note chord cluster press release tap_dance leader_words PatternSet
        Matcher Matcher.press Matcher.release Matcher.feed Matcher.poll Matcher.finish
        Matcher.abort Matcher.set_layer Matcher.set_enabled Matcher.deadline
        Match Edge InputEvent Swallowed Signal
        BulkMatcher BulkMatcher.feed BulkMatcher.finish Batch
        Sequence Sequence.parse find_songs
    """,
    "earbench.runs": "CaseRecord",
    "earbench.scoring": "score_recordings mark_recording Recording",
    "earbench.synth": """
        NeuralLatencyEvaluator NeuralLatencyEvaluator.evaluate NeuralLatencyEvaluator.save_results
        ModelWrapper TestSuiteConfig
    """,
    "earbench.tasks": """
        Task Task.metrics Task.read_truth Task.read_output Task.judge Task.to_source
        Verdict Check Metric Ratio RawOutput RawOutput.value TestSection SuiteSection key
    """,
}
_MODULE_PATH = re.compile(
    r"\b(?:earbench|collections|concurrent|numpy|pathlib|typing|os)\.(\w+\.)*"
)
_LONGEST_LINE = 80


def public_names(module: str) -> Iterator[tuple[str, Any]]:
    """Yield a module's public names with their values, each method after its class."""
    names = PUBLIC[module].split()
    owners = [name.partition(".")[0] for name in names]
    for name in sorted(names, key=lambda name: owners.index(name.partition(".")[0])):
        yield name, attrgetter(name)(import_module(module))


def write(page: Page) -> None:
    """List every public name with its signature and docstring."""
    page.add(
        "# Python API",
        "These names are public, and keep working in later releases. "
        "[Python](../python.md) shows how they fit together. The tests run every example.",
    )
    for module in PUBLIC:
        page.add(f"## {module}")
        for name, value in public_names(module):
            # A dataclass without a docstring is given its signature as one.
            docstring = "" if (value.__doc__ or "").startswith(f"{name}(") else value.__doc__
            page.add(f"{'####' if '.' in name else '###'} {module}.{name}")
            page.add(_signature(name, value), page.describe(f"{module}.{name}", docstring))
            if inspect.isfunction(value) and not _has_example(module, name):
                page.gaps.append(f"{module}.{name} has no example")


def _has_example(module: str, name: str) -> bool:
    """Whether a function's docstring has an example. For a method, its class's may serve."""
    owner, _, method = name.partition(".")
    own, of_owner = (attrgetter(x)(import_module(module)).__doc__ or "" for x in (name, owner))
    is_in_class = method and re.search(rf"(>>>|\.\.\.) .*\b{method}\(", of_owner)
    return ">>>" in own or bool(is_in_class)


def _signature(name: str, value: Any) -> str:
    if not callable(value) or (inspect.isclass(value) and _is_not_called(value)):
        return ""
    signature = inspect.signature(value)
    parameters = [_readable(x) for x in signature.parameters.values() if x.name != "self"]
    signature = signature.replace(parameters=parameters)
    if inspect.isclass(value):
        signature = signature.replace(return_annotation=signature.empty)
    text = name + _MODULE_PATH.sub("", str(signature))
    if len(text) > _LONGEST_LINE:
        lines = [_MODULE_PATH.sub("", str(parameter)) for parameter in parameters]
        kinds = [parameter.kind for parameter in parameters]
        if (
            inspect.Parameter.KEYWORD_ONLY in kinds
            and inspect.Parameter.VAR_POSITIONAL not in kinds
        ):
            lines.insert(kinds.index(inspect.Parameter.KEYWORD_ONLY), "*")
        result = _MODULE_PATH.sub("", str(signature.replace(parameters=[])))[1:]
        text = "".join([f"{name}(\n", *(f"    {line},\n" for line in lines), result])
    return f"```python\n{text}\n```"


def _readable(parameter: inspect.Parameter) -> inspect.Parameter:
    """Write `...` for a default that would print as a function's address or as many arrays."""
    default = parameter.default
    if inspect.isroutine(default) or len(repr(default)) > _LONGEST_LINE:
        return parameter.replace(default=_Elided())
    return parameter


class _Elided:
    def __repr__(self) -> str:
        return "..."


def _is_not_called(kind: type) -> bool:
    """Whether a class is one to catch or to derive from."""
    is_section = hasattr(kind, "model_fields")
    return issubclass(kind, Exception) or inspect.isabstract(kind) or is_section
