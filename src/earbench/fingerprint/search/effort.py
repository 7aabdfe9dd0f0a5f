"""How hard to search, for each kind of query."""

import math
from dataclasses import dataclass, replace

from earbench.fingerprint.analysis.hashes import FanOut
from earbench.fingerprint.search.chance import MIN_SCORE


@dataclass(frozen=True)
class Effort:
    """The settings of a search. Lengths are frames."""

    window: int
    hop: int
    fan: FanOut
    # The most postings read for each kind of key, in a window.
    budget: int
    # This many failed candidates of a kind end a window's search, or more in a large index.
    most_failures: int
    most_candidates: int = 200
    # No further track is looked for at a moment where this many are heard.
    most_at_once: float = math.inf
    # How many rough alignments the deep search sums exactly, or more in a large index.
    shortlist: int = 30
    # What one window must score to open an occurrence, however much more is asked of the whole.
    opening_score: float = MIN_SCORE
    # Whether a stretch of the query may match several places of one track.
    all_places: bool = False


THOROUGH = Effort(window=384, hop=256, fan=FanOut(4, 3, 20, 170), budget=150_000, most_failures=2)
ALL_PLACES = replace(
    THOROUGH,
    budget=2_000_000,
    most_failures=10,
    most_candidates=100_000,
    shortlist=2000,
    all_places=True,
)
# For a query that is itself a stored fingerprint, and so no denser than the references. Every
# track is compared with every other, so chance matches are far likelier than in one query.
STORED = Effort(
    window=1024,
    hop=896,
    fan=FanOut(1, 2, 12, 80),
    budget=100_000,
    most_failures=2,
    opening_score=1.25 * MIN_SCORE,
)
