"""Telling from their names whether two sets of recordings are of the same sources."""

from collections.abc import Mapping
from pathlib import Path

from earbench.commands.synthesis.folders import pair_files
from earbench.core.events import Floats
from earbench.errors import EarbenchError
from earbench.synth.sets.pairing import SetPair


def pair_sets(references: Mapping[str, Floats], outputs: Mapping[str, Floats]) -> SetPair:
    """Pair recordings as files are paired. Sets need no pairs, so an unclear name is no error."""
    try:
        partners = pair_files(*({name: Path(name) for name in x} for x in (references, outputs)))
    except EarbenchError:
        partners = {name: name for name in references if name in outputs}
    return SetPair(references, outputs, partners)
