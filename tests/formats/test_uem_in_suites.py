"""A UEM limits the labels beside it, or is refused. It is never passed over."""

import numpy as np
import pytest
import soundfile

from earbench.commands.suites.init.run import init_suite
from earbench.errors import EarbenchError
from earbench.suite import load_suites


@pytest.fixture
def folder(tmp_path):
    soundfile.write(tmp_path / "talk.wav", np.zeros(8000), 8000)
    (tmp_path / "talk.rttm").write_text("SPEAKER talk 1 0.1 0.2 <NA> <NA> Ann <NA> <NA>\n")
    (tmp_path / "all.uem").write_text("talk 1 0 0.5\n")
    return tmp_path


def test_init_gives_the_labels_their_uem(folder):
    [suite] = load_suites(init_suite(folder).path, downloads=folder).suites
    assert [(len(x.truth.events), x.truth.annotated) for x in suite.parts[0].tests] == [
        (1, (0, 0.5))
    ]


def test_a_uem_that_is_included_by_itself_is_refused(folder):
    (folder / "suite.yml").write_text(
        "tools: {t: {builtin: energy}}\n"
        "test_suites: {s: {include_tests: [{from: talk.rttm}, {from: all.uem}]}}\n"
    )
    with pytest.raises(EarbenchError, match="`annotated:`"):
        load_suites(folder / "suite.yml", downloads=folder)
