"""`earbench compare`: did a change make things better?"""

from earbench.commands.compare.comparison import changes_since_previous, compare, is_whole
from earbench.commands.compare.sides import find_run, find_sides

__all__ = ["changes_since_previous", "compare", "find_run", "find_sides", "is_whole"]
