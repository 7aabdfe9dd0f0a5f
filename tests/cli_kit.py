"""Running a command within the test's own process, which saves the start-up of a new one."""

import sys
from unittest.mock import patch

from typer.testing import CliRunner

from earbench.cli.app import app
from earbench.errors import EarbenchError


def run_here(*words, code=0):
    """Run a command in the current folder, and check its exit code.

    Return what it printed, as `stdout` and `stderr`. An error that ends it is added to `stderr`.
    """
    words = list(map(str, words))
    with patch.object(sys, "argv", ["earbench", *words]):
        done = CliRunner().invoke(app, words)
    if isinstance(done.exception, EarbenchError):
        done.exit_code = done.exception.exit_code
        done.stderr_bytes += f"Error: {done.exception}\n".encode()
    elif done.exception and not isinstance(done.exception, SystemExit):
        raise done.exception
    assert done.exit_code == code, f"{done.stdout}\n{done.stderr}"
    return done
