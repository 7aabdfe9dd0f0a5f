"""Which recording did a clip come from, where does known material occur, what is a duplicate?"""

from earbench.fingerprint.catalogue import Track
from earbench.fingerprint.duplicates import Duplicates, Overlap
from earbench.fingerprint.index import Index, Stats, cache_fingerprints
from earbench.fingerprint.intake import Outcome
from earbench.fingerprint.listener import Listener
from earbench.fingerprint.occurrences import Match
from earbench.fingerprint.scanner import MIN_SCORE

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
