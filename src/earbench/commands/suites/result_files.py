"""The names of the files that `earbench test --json` and its kin write, which are Egret's."""

import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from earbench.runs import Run
from earbench.support import outputs


def claim_result_files(run: Run, suite: Path, folder: Path, suffixes: Sequence[str]) -> list[Path]:
    """Return a new path for each suffix. It is claimed at once, as runs may start together."""
    moment = f"{datetime.fromisoformat(run.started).astimezone():%Y%m%d-%H%M%S}"
    stamp, numbers = moment, count(2)
    while True:
        paths = [folder / f"{stamp}_{suite.stem}_results{suffix}" for suffix in suffixes]
        if not any(map(os.path.lexists, paths)):
            with suppress(FileExistsError):
                outputs.claim(paths[0])
                return paths
        stamp = f"{moment}-{next(numbers)}"
