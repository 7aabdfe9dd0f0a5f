"""The page of commands, from what `--help` prints."""

from collections.abc import Iterator
from typing import Any

import typer

from earbench.cli.app import app
from manual.reference.page import Page, as_markdown, item


def every_command(command: Any = None, name: str = "earbench") -> Iterator[tuple[str, Any]]:
    """Yield each command and subcommand with its full name, starting with `earbench` itself."""
    command = command or typer.main.get_command(app)
    yield name, command
    if hasattr(command, "list_commands"):
        context = command.context_class(command)
        for child in command.list_commands(context):
            yield from every_command(command.get_command(context, child), f"{name} {child}")


def write(page: Page) -> None:
    """List every command with its arguments and flags."""
    page.add("# Commands", "`earbench COMMAND --help` prints the same text in a terminal.")
    for name, command in every_command():
        if command.hidden:
            continue
        context = command.context_class(command)
        usage = " ".join([name, *command.collect_usage_pieces(context)])
        level = "###" if name.count(" ") > 1 else "##"
        page.add(f"{level} {name}", f"```text\n{usage}\n```", page.describe(name, command.help))
        page.add(as_markdown(command.epilog or ""))
        shown = (parameter for parameter in command.params if not parameter.hidden)
        page.add_list(_parameter(page, name, parameter, context) for parameter in shown)


def _parameter(page: Page, command: str, parameter: Any, context: Any) -> str:
    spelling, _ = parameter.get_help_record(context)
    if parameter.param_type_name == "argument":
        # Typer adds the Python type, as in `TRUTH <list[Path]>`.
        spelling = spelling.partition(" <")[0]
    facts = []
    if parameter.required:
        facts.append("required")
    default = parameter.default
    if parameter.show_default and default not in (None, "", [], ()) and default is not False:
        facts.append(f"default `{getattr(default, 'value', default)}`")
    if parameter.min is not None:
        facts.append(f"at least {parameter.min}")
    if parameter.max is not None:
        facts.append(f"at most {parameter.max}")
    if parameter.envvar:
        facts.append(f"or set `{parameter.envvar}`")
    description = page.describe(f"{command} {parameter.opts[0]}", parameter.help)
    return item(f"`{spelling}`", facts, description)
