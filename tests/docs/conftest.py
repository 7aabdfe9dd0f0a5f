import pytest
from suite_kit import write, write_audio


@pytest.fixture
def small_suite(tmp_path):
    write_audio(tmp_path / "a.wav")
    write(tmp_path / "a.txt", "0.1\t0.2\towl\n")
    tools = "{mine: {executable: printf, command: ['0.1\\t0.2\\towl']}}"
    suites = "{owls: {include_tests: [{from: a.txt}]}}"
    return write(tmp_path / "suite.yml", f"tools: {tools}\ntest_suites: {suites}")
