"""A command's options: given as keywords, documented, and recorded in its run."""

import inspect
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import earbench
from earbench.cli.shared.flags import keyword_flags, option
from earbench.cli.shared.measuring import View
from earbench.commands.shared.options import StrPath
from earbench.commands.suites.test import RunSuiteOptions


@pytest.mark.parametrize(
    "name", ["run_suite", "run_bench", "run_robustness", "run_scale", "run_batch", "score"]
)
def test_help_shows_and_explains_every_argument(name):
    function = getattr(earbench, name)
    parameters = inspect.signature(function).parameters
    assert {"seed", "command"} < set(parameters)
    assert [x for x in parameters if f"    {x}: " not in function.__doc__] == []


def test_an_option_that_the_command_lacks_is_refused():
    with pytest.raises(TypeError, match="cluster"):
        earbench.run_bench("suite.yml", cluster="local")


def test_a_run_records_its_options_as_plain_json():
    options = RunSuiteOptions(
        Path("suite.yml"), conditions={"echo"}, seed=np.int64(3), shard=True, progress=print
    )
    run = options.start_run("test", options.suite, tools=["a"])
    assert run.command == ["earbench", "test", "suite.yml"]
    assert run.settings == {
        "tools": ["a"],
        "keyword": None,
        "conditions": ["echo"],
        "by": [],
        "metadata": None,
        "last_failed": False,
        "update_references": False,
        "targets": ["local"],
        "shard": False,
        "batch_mb": None,
        "cluster": None,
        "jobs": None,
        "cache": False,
        "seed": 3,
    }


@pytest.mark.parametrize(
    ("words", "keywords", "report"),
    [
        ("", (10, ("clean",), None), None),
        ("-n 3 --name a --name b --folder f --report r", (3, ["a", "b"], Path("f")), Path("r")),
    ],
)
def test_a_flag_has_the_type_and_default_of_its_keyword(words, keywords, report):
    def function(
        repeat: int = 10, names: Sequence[str] = ("clean",), folder: StrPath | None = None
    ):
        return repeat, names, folder

    app, calls = typer.Typer(), []

    @app.command()
    @keyword_flags(function, repeat=option("-n"), names=option("--name"), folder=option("--folder"))
    def command(*, view: View, **given):
        calls.append((function(**given), view))

    CliRunner().invoke(app, words.split(), catch_exceptions=False)
    assert calls == [(keywords, View(report=report))]
