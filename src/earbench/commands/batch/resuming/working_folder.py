"""A run's working folder, which stays until the run is whole so that it can be resumed."""

import shlex
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from earbench.runs import Run, RunStore

# In a run's environment: the digest of all that must be the same for it to be resumed.
INPUTS = "inputs"
_RUN_IDS = f"{'[0-9]' * 8}-{'[0-9]' * 6}-{'[0-9a-f]' * 6}"


def folder_of(run_id: str, store: RunStore) -> Path:
    """Return where a run works."""
    return store.home.absolute() / "batch" / run_id


def unfinished(run: Run, store: RunStore) -> list[Run]:
    """Return the earlier runs of the same spec that could go on, oldest first."""
    stopped = (head for head in store.history(run) if head.status in ("interrupted", "error"))
    return [head for head in stopped if folder_of(head.id, store).is_dir()]


def tidy(run: Run, store: RunStore) -> None:
    """Delete the folders of deleted runs and, once a run is whole, of all its attempts."""
    spent = []
    if run.status == "passed":
        alike = (
            x
            for x in unfinished(run, store)
            if x.environment.get(INPUTS) == run.environment[INPUTS]
        )
        spent = [run.id, *(head.id for head in alike)]
    # A run is saved before its folder is made, so the folders are listed first. NFS renews a
    # listing when it is asked for, but may remember for a minute that a single file was absent.
    folders = list(folder_of(run.id, store).parent.glob(_RUN_IDS))
    saved = set(store.ids())
    for folder in folders:
        if folder.name in spent or folder.name not in saved:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def working_folder(run: Run, store: RunStore) -> Iterator[Path]:
    """Give the folder by a path that is safe within a spec's `sh -c` or awk script."""
    folder = folder_of(run.id, store)
    folder.mkdir(parents=True, exist_ok=True)
    if shlex.quote(str(folder)) == str(folder):
        yield folder
        return
    # The name is the same after --resume, since files in the folder may hold it.
    link = Path(tempfile.gettempdir(), f"earbench-batch-{run.id}")
    with suppress(FileNotFoundError):
        link.unlink()
    link.symlink_to(folder)
    try:
        yield link
    finally:
        link.unlink(missing_ok=True)
