"""Which recording did a clip come from, where does known material occur, what is a duplicate?"""

from earbench.fingerprint.dedup.duplicates import Duplicates, Overlap
from earbench.fingerprint.index import Index, Stats, cache_fingerprints
from earbench.fingerprint.search.listener import Listener
from earbench.fingerprint.search.occurrences import Match
from earbench.fingerprint.search.scanner import MIN_SCORE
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
