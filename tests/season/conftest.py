import pytest
from cli_kit import run_here


@pytest.fixture
def earbench(tmp_path, monkeypatch):
    """Run commands in this process. The tests of the server and of Ctrl-C start real ones."""
    monkeypatch.chdir(tmp_path)
    return run_here
