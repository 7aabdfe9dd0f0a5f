"""The example of every public name runs. `make docs` fails if a function has none."""

import doctest
import shutil

import numpy as np
import pytest
import soundfile
from batch_kit import write_spec
from git_kit import commit
from identifier_kit import write_music

import earbench
from earbench.commands.suites.demo.run import write_demo
from manual.reference.api import PUBLIC, public_names

EXAMPLES = [
    (module, name)
    for module in PUBLIC
    for name, value in public_names(module)
    if ">>>" in (value.__doc__ or "")
]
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


@pytest.mark.parametrize(("module", "name"), EXAMPLES)
def test_the_example_runs(module, name, folder, monkeypatch, tmp_path):
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "examples"))
    if name in ("compare", "find_run", "write_report"):
        earbench.run_suite("earbench-demo/suite.yml", jobs=1)
    names = {"np": np, **dict(public_names("earbench")), **dict(public_names(module))}
    example = doctest.DocTestParser().get_doctest(names[name].__doc__, names, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted
    assert not failed
