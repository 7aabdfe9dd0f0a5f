from functools import partial

import pytest
from command_kit import run_here


@pytest.fixture
def earbench(tmp_path):
    """Run commands in this process. The tests of the server and of Ctrl-C start real ones."""
    return partial(run_here, tmp_path)
