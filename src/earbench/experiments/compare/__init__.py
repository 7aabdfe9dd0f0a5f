"""`earbench compare`: did a change make things better?"""

from earbench.experiments.compare.comparison import changes_since_previous, compare, is_whole
from earbench.experiments.compare.sides import find_run, find_sides

__all__ = ["changes_since_previous", "compare", "find_run", "find_sides", "is_whole"]
