"""Where programs run: this machine, or another over ssh or adb. Nothing else starts a tool.

`remote` is not imported here, since most commands never need it.
"""

from earbench.targets.addresses import list_devices, parse_address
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
    "parse_address",
]
