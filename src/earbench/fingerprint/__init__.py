"""An audio fingerprinter: it identifies clips, monitors streams and finds duplicate files.

`analysis` reduces sound to spectral peaks, and hashes neighbouring peaks into keys. `store` keeps
those on disk. `search` looks a query's keys up, or sweeps the index with its spectrogram, and then
weighs the best candidates peak by peak. `dedup` searches the index with its own tracks. `Index` is
the way in to all of them.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from earbench.fingerprint.index import Index, Stats, cache_fingerprints
from earbench.fingerprint.search.chance import MIN_SCORE
from earbench.fingerprint.search.listener import Listener
from earbench.fingerprint.search.occurrences import Match
from earbench.fingerprint.store.catalogue import Track
from earbench.fingerprint.store.ingest import Outcome

if TYPE_CHECKING:
    from earbench.fingerprint.dedup.duplicates import Duplicates, Overlap

__all__ = [
    "MIN_SCORE",
    "Duplicates",
    "Index",
    "Listener",
    "Match",
    "Outcome",
    "Overlap",
    "Stats",
    "Track",
    "cache_fingerprints",
]


def __getattr__(name: str) -> object:
    """Load `dedup` only when it is used, since it would make a short query slower."""
    if name not in ("Duplicates", "Overlap"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.dedup.duplicates"), name)
