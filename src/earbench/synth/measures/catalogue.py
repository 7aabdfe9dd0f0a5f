"""Every measure, in the order in which results list their metrics."""

from collections.abc import Collection, Iterable
from pathlib import Path

from earbench.errors import EarbenchError, require_extra, suggest
from earbench.support.plugins import plugin_names
from earbench.synth.measures import FAMILIES, speech
from earbench.synth.measures.distance import DISTANCE, SI_SDR
from earbench.synth.measures.embedded import EMBEDDED, embedded_measure
from earbench.synth.measures.latency import LATENCY
from earbench.synth.measures.length import DELAY, SHORTFALL
from earbench.synth.measures.loudness import ACTIVATION, LOUDNESS, LUFS
from earbench.synth.measures.measure import Measure, PairMetric
from earbench.synth.measures.own import own_measure
from earbench.synth.measures.pitch import PITCH
from earbench.synth.measures.signal import LEVELS, NULL
from earbench.synth.measures.timbre import TIMBRE
from earbench.synth.nas_eval import keys
from earbench.synth.sets.embedding import pretrained_source
from earbench.synth.sets.figures import METRICS as SET_METRICS

_MAIN = (PITCH, LOUDNESS, ACTIVATION, TIMBRE, DISTANCE, SI_SDR, NULL, LEVELS, *speech.MEASURES)
_LESSER = (DELAY, LUFS, SHORTFALL, *keys.MEASURES, LATENCY)
MEASURES = (*_MAIN, *_LESSER)
_BUILT_IN = frozenset(family for measure in MEASURES for family in measure.families)


def measures_of(families: Collection[str]) -> list[Measure]:
    """Return the measures that these families take. Any other name is that of a user's code."""
    added = [
        embedded_measure(name) if name.startswith(EMBEDDED) else own_measure(name)
        for name in users_families(families)
    ]
    every = [*_MAIN, *added, *_LESSER]
    chosen = {measure for measure in every if not set(families).isdisjoint(measure.families)}
    if any(measure.is_aligned for measure in chosen):
        chosen |= {DELAY, SHORTFALL}
    return [measure for measure in every if measure in chosen]


def users_families(families: Iterable[str]) -> list[str]:
    """Return the families that are not built in."""
    return [name for name in families if name not in _BUILT_IN]


def metrics_of(measures: Iterable[Measure]) -> list[PairMetric]:
    """Return all that the measures declare, each metric followed by its improvement."""
    return with_improvements(metric for measure in measures for metric in measure.metrics)


def with_improvements(metrics: Iterable[PairMetric]) -> list[PairMetric]:
    """Put after each metric its improvement, if it has one."""
    listed = []
    for metric in metrics:
        listed += [metric, metric.improvement] if metric.has_improvement else [metric]
    return listed


def read_family(text: str, folder: Path) -> str:
    """Check a measure as a user names it, and return its family. A file's path is made absolute."""
    source, colon, function = text.rpartition(":")
    if not colon:
        known = [*FAMILIES, *plugin_names("measures")]
        if family := next((x for x in known if x.lower() == text.strip().lower()), None):
            return family
        raise EarbenchError(
            f"There is no measure {text!r}. {suggest(text, known)} Your own is file.py:function."
        )
    if not source or not function.isidentifier():
        raise EarbenchError(f"{text}: write file.py:function or module:function.")
    if not source.endswith(".py"):
        return text
    if not (folder / source).is_file():
        raise EarbenchError(f"{folder / source}: there is no such file.")
    return f"{(folder / source).absolute()}:{function}"


def read_embedding(text: str, folder: Path) -> str:
    """Check a pretrained model or `file.py:function`, and return the family that measures FAD."""
    return EMBEDDED + (pretrained_source(text, folder) or read_family(text, folder))


def families_for(metrics: Iterable[str], listed: Collection[str]) -> set[str]:
    """Return the `listed` families, and those that it takes to measure these metrics too."""
    families = set(listed)
    for name in metrics:
        if all(name != metric.name for metric in metrics_of(measures_of(families))):
            owners = (x for x in MEASURES if any(name == metric.name for metric in metrics_of([x])))
            if owner := next(owners, None):
                families.add(owner.families[0] if owner.families else "distance")
    return families


def require_installed(families: Collection[str]) -> None:
    """Refuse measures whose libraries are missing."""
    for measure in measures_of(families):
        if measure.needs:
            require_extra(f"The measure {measure.families[0]}", *measure.needs)


BUILT_IN_NAMES = frozenset(metric.name for metric in (*metrics_of(MEASURES), *SET_METRICS))
