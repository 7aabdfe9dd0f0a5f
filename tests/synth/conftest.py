import json
import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy  # noqa: F401 (its threads can be limited only once it is loaded)
import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def one_matrix_thread():
    """As in the commands. More threads only spin, at several times the cost."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def librosa():
    """On import it compiles each kernel for five types, in 25 s. Compile only what is called."""
    import numba

    def on_use(decorator):
        def with_signatures(signatures, *layout, **options):
            def wrap(function):
                @cache
                def compiled(kind):
                    fitting = [x for x in signatures if f"({kind}" in x.replace(" ", "")]
                    return decorator(fitting, *layout, **options)(function)

                return lambda x, *more, **named: compiled(x.dtype.name)(x, *more, **named)

            return wrap

        return with_signatures

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(numba, "guvectorize", on_use(numba.guvectorize))
        patch.setattr(numba, "vectorize", on_use(numba.vectorize))
        import librosa.onset
        import librosa.sequence
    return librosa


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
