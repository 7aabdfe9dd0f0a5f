"""An audio fingerprinter: it identifies clips, monitors streams and finds duplicate files.

`analysis` reduces sound to spectral peaks, and hashes neighbouring peaks into keys. `store` keeps
those on disk. `search` looks a query's keys up, then verifies the best candidates peak by peak.
`dedup` searches the index with its own tracks. `Index` is the way in to all of them.
"""

from earbench.fingerprint.dedup.duplicates import Duplicates, Overlap
from earbench.fingerprint.index import Index, Stats, cache_fingerprints
from earbench.fingerprint.search.chance import MIN_SCORE
from earbench.fingerprint.search.listener import Listener
from earbench.fingerprint.search.occurrences import Match
from earbench.fingerprint.store.catalogue import Track
from earbench.fingerprint.store.ingest import Outcome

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
