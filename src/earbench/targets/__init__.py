"""Where programs run. Nothing else in earbench starts a tool."""

from earbench.targets.local import LocalTarget
from earbench.targets.process import Process
from earbench.targets.target import Ending, Limits, Outcome, Target

__all__ = ["Ending", "Limits", "LocalTarget", "Outcome", "Process", "Target"]
