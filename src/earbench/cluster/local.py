"""`--cluster local`: a scheduler and workers on this machine, which listen on loopback only.

They run under a program of their own, this module, so that Ctrl-C does not reach them and they
never import the user's main script. Its standard input is a lifeline.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress

from earbench.errors import ToolError
from earbench.support.lifeline import Lifeline

_LOOPBACK = "127.0.0.1"


class LocalCluster:
    """A cluster that is starting or has started. It never outlives this process."""

    def __init__(self, workers: int) -> None:
        self._folder = tempfile.mkdtemp(prefix="earbench-dask-")
        self._lifeline = Lifeline()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(workers), self._folder],
            stdin=self._lifeline.child_end.fileno(),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
        )

    def address(self) -> str:
        """Wait for the workers, and return the scheduler's address."""
        assert self._process.stdout
        line: str = self._process.stdout.readline().strip()
        if not line.startswith("tcp://"):
            raise ToolError(f"--cluster local: Dask did not start. {line}".strip())
        return line

    def close(self) -> None:
        """End the scheduler and the workers, without waiting for those that are still starting."""
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGTERM)
        self._lifeline.close()
        self._process.communicate()
        shutil.rmtree(self._folder, ignore_errors=True)


def _serve(workers: int, folder: str) -> None:
    import dask
    import distributed

    settings = {
        # Tools get the user's environment, as they do without a cluster.
        "distributed.nanny.pre-spawn-environ": {},
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
        "distributed.worker.profile.enabled": False,
    }
    with (
        dask.config.set({**settings, "temporary-directory": folder}),
        distributed.LocalCluster(  # type: ignore[no-untyped-call]
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=0,
            host=_LOOPBACK,
            protocol="tcp://",
            dashboard_address=None,
            # Dask opens this port even without a dashboard.
            scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},
            local_directory=folder,
        ) as cluster,
    ):
        print(cluster.scheduler_address, flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    try:
        _serve(int(sys.argv[1]), sys.argv[2])
    except Exception as error:
        print(repr(error), flush=True)
    finally:
        shutil.rmtree(sys.argv[2], ignore_errors=True)
