import json
from functools import cache

import pytest
from synthesis_kit import crepe_weights_file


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
    return crepe_weights_file()
