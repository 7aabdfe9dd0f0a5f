"""Where programs run. Nothing else in earbench starts a tool."""

from earbench.targets.addresses import list_devices, open_target, parse_address
from earbench.targets.local import LocalTarget
from earbench.targets.process import Process
from earbench.targets.target import (
    LOCAL,
    Ending,
    Limits,
    Outcome,
    Target,
    TargetLostError,
    mirrored,
)

__all__ = [
    "LOCAL",
    "Ending",
    "Limits",
    "LocalTarget",
    "Outcome",
    "Process",
    "Target",
    "TargetLostError",
    "list_devices",
    "mirrored",
    "open_target",
    "parse_address",
]
