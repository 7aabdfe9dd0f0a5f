"""The folder for runs and caches, checked before a long computation and not after it."""

import tempfile
from pathlib import Path

from earbench.errors import EarbenchError
from earbench.runs.store import default_home, make_home


def usable_home() -> Path:
    """Return the folder, once a byte has been written in it."""
    home = default_home()
    try:
        make_home(home)
        with tempfile.TemporaryFile(dir=home, buffering=0) as probe:
            probe.write(b"\0")
    except OSError as error:
        raise EarbenchError(
            f"{home}: cannot write here: {error.strerror}. "
            "Set EARBENCH_HOME to a folder that you can write to."
        ) from error
    return home
