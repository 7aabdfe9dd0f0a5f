"""From a `tools` entry to an identifier: a built-in, a preset, or commands of the user's own."""

import shutil
from dataclasses import replace

from earbench.entries.sections import ToolSection
from earbench.entries.tools import (
    IDENTIFIER_STEPS,
    ToolEntry,
    allowance_of,
    build_program,
    builtin_settings,
    depends_of,
    read_command,
    variables_of,
)
from earbench.support.plugins import load_plugin
from earbench.support.regexes import compile_regex
from earbench.tasks.detection.reading.tools import event_reader
from earbench.tools.programs.command import BUILT_IN, OF_IDENTIFIERS, Command
from earbench.tools.tool import Identifier

_SLOTS = (*BUILT_IN, *OF_IDENTIFIERS)
_QUERIES_AT_ONCE = 200


def is_identifier(section: ToolSection) -> bool:
    """Whether a tool stores references."""
    if section.builtin is None:
        return bool(section.given("preset", *IDENTIFIER_STEPS))
    with section.place.blaming("builtin"):
        return hasattr(load_plugin("tools", section.builtin), "store")


def build_identifier(entry: ToolEntry) -> Identifier:
    """Make an identifier that has no references yet."""
    section = entry.section
    reader = event_reader(section, entry.kind)
    if entry.kind == "builtin":
        from earbench.tools.python.tool import BuiltinIdentifier

        return BuiltinIdentifier(
            entry.name,
            section.builtin,
            entry.folder,
            builtin_settings(entry),
            reader,
            allowance_of(section),
            depends=depends_of(section),
            variables=variables_of(section),
        )
    from earbench.tools.identifiers.presets import PRESETS
    from earbench.tools.identifiers.program import ProgramIdentifier

    preset = PRESETS[section.preset] if section.preset else None
    if preset:
        installed = next(filter(shutil.which, preset.executables), preset.executables[0])
        with section.place.blaming("executable"):
            commands = {
                step: Command.parse(section.executable or installed, text, {}, _SLOTS)
                for step, text in preset.commands.items()
            }
        if preset.result_regex:
            reader = replace(reader, regex=compile_regex(preset.result_regex))
    else:
        commands = _own_commands(entry)
    query = commands.pop("query")
    program = build_program(entry, query, reader, per_folder=query.uses("sources"))
    if program.per_folder and not section.given("batch_size"):
        program = replace(program, batch_size=_QUERIES_AT_ONCE)
    if section.preset == "listener":
        from earbench.tools.identifiers.listener import ListenerIdentifier

        return ListenerIdentifier(program, commands)
    formats = preset.formats if preset else section.formats
    suffixes = frozenset(f".{text.lstrip('*.').lower()}" for text in formats)
    if not preset:
        return ProgramIdentifier(program, commands, formats=suffixes)
    return ProgramIdentifier(
        replace(program, receipt=compile_regex(preset.receipt) if preset.receipt else None),
        commands,
        formats=suffixes,
        settings_files=preset.settings_files,
        numbers_references=preset.numbers_references,
        needs=preset.needs,
    )


def _own_commands(entry: ToolEntry) -> dict[str, Command]:
    section = entry.section
    if section.store is None:
        raise section.place.error("query", "an identifier needs a `store` command too.")
    steps = section.given(*IDENTIFIER_STEPS)
    commands = {step: read_command(section, step, entry.config, _SLOTS) for step in steps}
    for step, command in commands.items():
        if step != "clear" and command.uses("source") == command.uses("sources"):
            message = "this needs either {source}, for one file, or {sources}, for many."
            raise section.place.error(step, message)
    return commands
