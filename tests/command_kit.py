"""Running a command in the test's own process, which spares the start of an interpreter."""

from contextlib import chdir
from subprocess import CompletedProcess

from typer.testing import CliRunner

from earbench.cli.app import app
from earbench.errors import EarbenchError


def run_here(folder, *words, code=0, input=None):
    """Work as the fixture `earbench` does. Standard input is no real file, so it cannot stream."""
    with chdir(folder):
        done = CliRunner().invoke(app, [*map(str, words)], input=input)
    exit_code, stderr = done.exit_code, done.stderr
    if isinstance(done.exception, EarbenchError):
        exit_code, stderr = done.exception.exit_code, f"{stderr}Error: {done.exception}\n"
    elif isinstance(done.exception, Exception):
        raise done.exception
    assert exit_code == code, f"{done.stdout}\n{stderr}"
    return CompletedProcess(words, exit_code, done.stdout, stderr)
