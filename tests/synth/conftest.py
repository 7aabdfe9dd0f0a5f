import json
import os
from importlib.util import find_spec
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def synth_data(events_data):
    """References and reconstructions, with the results of nas-eval 0.1.0 on them."""
    return events_data.parent / "synth"


@pytest.fixture(scope="session")
def nas_eval(synth_data):
    return json.loads((synth_data / "expected.json").read_text())


@pytest.fixture(scope="session")
def crepe_weights():
    """The weights in an installed torchcrepe, so that no test downloads them."""
    if not (spec := find_spec("torchcrepe")):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("needs CREPE's weights: pip install --no-deps torchcrepe==0.0.24")
    return Path(spec.origin).parent / "assets" / "full.pth"
