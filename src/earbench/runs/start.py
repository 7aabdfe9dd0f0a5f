"""A new run's identity, and the machine that it is made on."""

import os
import platform
import sys
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from earbench import __version__
from earbench.runs.masking import secrets_of
from earbench.runs.run import Run
from earbench.support.git import state_around
from earbench.support.secrets.masker import KNOWN
from earbench.support.secrets.named import register_environment


def new_run(
    kind: str, subject: str, settings: Mapping[str, Any], command: Sequence[str] = ()
) -> Run:
    """Begin the record of a command. Its id starts with the time, in UTC."""
    now = datetime.now(UTC)
    run = Run(
        id=f"{now:%Y%m%d-%H%M%S}-{os.urandom(3).hex()}",
        kind=kind,
        subject=subject,
        started=timestamp(now),
        command=list(command),
        settings=dict(settings),
        environment=_environment() | state_around(Path(subject)),
    )
    KNOWN.add(secrets_of(run))
    register_environment()
    return run


def timestamp(moment: datetime | None = None) -> str:
    """Return a moment, by default now, in a form that sorts by time."""
    return (moment or datetime.now(UTC)).isoformat(timespec="microseconds")


def _environment() -> dict[str, Any]:
    system = os.uname()
    return {
        "earbench": __version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "system": f"{system.sysname} {system.release}",
        "machine": system.machine,
        "processor": _processor(),
        "cores": os.cpu_count(),
        "memory_gb": round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9, 1),
        "folder": str(Path.cwd()),
    }


def _processor() -> str | None:
    if sys.platform != "linux":
        return platform.processor() or None
    with Path("/proc/cpuinfo").open() as lines:
        names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
        return next(names, None)
