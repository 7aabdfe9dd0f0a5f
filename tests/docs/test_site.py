"""The manual names only commands, flags and keys that exist, even where no test can run them."""

import re

import pytest
from jsonschema import Draft202012Validator
from pages import PAGES, ROOT, blocks_of
from ruamel.yaml import YAML

from earbench.suite.schema import json_schema
from manual.reference.commands import every_command
from manual.reference.page import as_markdown

_FLAG = re.compile(r"(?<![^\s])--[a-z][\w-]*")
_OF_OTHER_PROGRAMS = {"--api-key", "--token"}


@pytest.fixture(scope="module")
def flags():
    """Each command's flags, with those that work everywhere."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("earbench.cli.app.use_one_matrix_thread", lambda: None)
        own = {
            name: {flag for x in command.params for flag in (*x.opts, *x.secondary_opts)}
            for name, command in every_command()
        }
    return {name: {*own[name], *own["earbench"], "--help", "--debug"} for name in own}


def code_of(page):
    """Return each line of the page's blocks, and each piece of code in its prose."""
    text = "\n".join(x.text for x in blocks_of(page) if x.language in ("sh", "console", "yaml"))
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    spans = [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose)]
    return [*text.replace("\\\n", " ").splitlines(), *spans]


def unknown_words(line, flags):
    """Return the command or flags in a line that earbench does not have."""
    found = re.search(r"(?:^|[$|&:] )(earbench [^|&;#]*)", line)
    if not found:
        return []
    words = re.sub(r"\"[^\"]*\"|'[^']*'", "QUOTED", found[1]).partition(" -- ")[0]
    name = "earbench"
    for word in words.split()[1:]:
        has_commands = any(other.startswith(f"{name} ") for other in flags)
        if f"{name} {word}" in flags:
            name += f" {word}"
        elif (
            has_commands
            and re.fullmatch(r"[a-z][a-z_-]+", word)
            and "--" not in words.split(word)[0]
        ):
            return [word]
    return [flag for flag in _FLAG.findall(words) if flag not in flags[name]]


@pytest.mark.parametrize(
    ("line", "unknown"),
    [
        ("$ earbench tset suite.yml", ["tset"]),
        ("earbench fingerprint stor music/", ["stor"]),
        ("run: earbench test suite.yml --cache --bits 8 | head --lines 3", ["--bits"]),
        ("earbench --log-level info runs list --format json", []),
    ],
)
def test_a_wrong_command_or_flag_is_noticed(line, unknown, flags):
    assert unknown_words(line, flags) == unknown


def test_commands_have_the_flags_that_pages_give_them(flags):
    lines = [(page.name, line) for page in PAGES for line in code_of(page)]
    assert not [(page, line) for page, line in lines if unknown_words(line, flags)]


def test_a_flag_that_stands_alone_belongs_to_some_command_or_script(flags):
    folders = (ROOT / "benchmarks", ROOT / "examples", ROOT / "src")
    scripts = [x for folder in folders for x in folder.rglob("*") if x.suffix in (".py", ".c")]
    known = set(re.findall(r'"(--[\w-]+)', "".join(path.read_text() for path in scripts)))
    known.update(_OF_OTHER_PROGRAMS, *flags.values())
    alone = [(page.name, x) for page in PAGES for x in code_of(page) if _FLAG.match(x)]
    assert not [(page, x) for page, x in alone if _FLAG.match(x)[0] not in known]


def test_suites_on_pages_have_only_keys_that_exist():
    validator = Draft202012Validator(json_schema())
    suites = [
        (page.name, YAML(typ="safe", pure=True).load(block.text))
        for page in PAGES
        for block in blocks_of(page)
        if block.language == "yaml"
        and re.search(r"^(tools|test_suites):", block.text, re.MULTILINE)
    ]
    assert len(suites) > 10
    assert not [(page, x.message) for page, suite in suites for x in validator.iter_errors(suite)]


def test_a_docstring_keeps_its_code_and_loses_no_character_to_markup():
    docstring = "Reads *.csv or <name>, as `a*b` does.\n\n>>> 2 * 3\n6"
    expected = "Reads \\*.csv or \\<name>, as `a*b` does.\n\n```pycon\n>>> 2 * 3\n6\n```"
    assert as_markdown(docstring) == expected


def test_a_docstrings_arguments_become_a_list():
    docstring = "Add.\n\nArgs:\n    a: One\n        number.\n    b: Another."
    expected = "Add.\n\nArguments:\n\n- `a`: One\n    number.\n- `b`: Another."
    assert as_markdown(docstring) == expected
