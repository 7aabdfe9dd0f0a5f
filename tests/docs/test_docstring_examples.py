"""Every public function's docstring has an example, and the example runs."""

import doctest
import inspect
import shutil

import numpy as np
import pytest
import soundfile
from batch_kit import write_spec
from git_kit import commit
from identifier_kit import write_music

import earbench
from earbench.commands.suites.demo.run import write_demo

PUBLIC = {name: getattr(earbench, name) for name in earbench.__all__}
_PEXESO_HEADER = "reference_id,query_id,reference_begin,reference_end,query_begin,query_end\n"
TEXTS = {
    "truth.txt": "1\t2\towl\n3\t4\towl\n",
    "found.txt": "1\t2\towl\n7\t8\towl\n",
    "verdicts.csv": "start,end,label,score,verdict\n0,3,owl,0.9,right\n3,6,owl,0.2,wrong\n",
    "annotations.csv": f"{_PEXESO_HEADER}song,talk,15,40,20,45\n",
    "matches.csv": f"{_PEXESO_HEADER}song,talk,30,45,33,51\n",
    "said.txt": "The owl hoots twice.",
    "heard.txt": "the owl hoots once",
    "duet.yml": "patterns: [{pattern: (owl) -> (owl), action: duet}]\n",
    "model.py": "import numpy as np\n\n\ndef delay(samples, sample_rate):\n"
    "    return np.pad(samples, (160, 0))[: len(samples)]\n",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The files that the examples name. The outputs are copies of the references."""
    folder = tmp_path_factory.mktemp("examples")
    for name, text in TEXTS.items():
        (folder / name).write_text(text)
    write_demo(folder / "earbench-demo")
    write_music(folder / "music", 4, seconds=22)
    write_spec(folder, {"commands": ["true"]})
    (folder / "references").mkdir()
    for hertz in (220, 330):
        tone = 0.3 * np.sin(2 * np.pi * hertz * np.arange(48000) / 16000)
        soundfile.write(folder / "references" / f"{hertz}.wav", tone, 16000)
    shutil.copytree(folder / "references", folder / "outputs")
    project, suite = folder / "project", write_demo(folder / "project")
    commit(project, "Detect birds")
    suite.write_text(suite.read_text().replace("threshold_db: 18", "threshold_db: 40"))
    commit(project, "Raise the threshold")
    commit(project, "Change nothing")
    return folder


@pytest.mark.parametrize("name", [name for name, x in PUBLIC.items() if inspect.isfunction(x)])
def test_the_example_runs(name, folder, monkeypatch):
    monkeypatch.chdir(folder)
    if name in ("compare", "find_run", "write_report"):
        earbench.run_suite("earbench-demo/suite.yml", jobs=1)
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, PUBLIC, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted
    assert not failed
