"""The table of commands. A command's module is imported only when it is used."""

import logging
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperGroup

from earbench import __version__
from earbench.errors import suggest
from earbench.support.cores import use_one_matrix_thread

# name: (module under earbench.cli, which has an `app` with that command; summary)
_COMMANDS = {
    "demo": ("suites", "Write a small example and test two detectors on it."),
    "init": ("suites", "Write a suite for a folder of recordings and labels."),
    "test": ("suites", "Run a suite of recordings through tools, and judge them."),
    "schema": ("suites", "Print the JSON Schema of suites, for editors."),
    "score": ("score", "Score a detector's output against the truth."),
    "robustness": ("identifiers", "Test identifiers on degraded excerpts of music."),
    "scale": ("identifiers", "Measure how identifiers grow with their index."),
    "bench": ("suites", "Time a suite's tools, and measure their memory."),
    "batch": ("batch", "Run a FAI-PEP specification in mini-batches."),
    "devices": ("devices", "List the machines that programs can run on."),
    "watch": ("suites", "Run a suite again whenever its files change."),
    "report": ("history", "Write a run's HTML report, to see and hear each failure."),
    "compare": ("history", "Tell whether a change made things better."),
    "bisect": ("commits", "Find the first commit that makes a suite's results worse."),
    "runs": ("history", "List, show, name, export and delete saved runs."),
    "detect": ("season", "Run a detector over recordings that have no labels."),
    "review": ("season", "Judge a sample of detections by ear."),
    "calibrate": ("season", "Turn verdicts into a threshold for each label."),
    "convert": ("annotations", "Rewrite an annotation file in another format."),
    "munging": ("annotations", "Show accepted column names, or how a file was read."),
    "fingerprint": ("fingerprint.commands", "Identify audio, and find duplicates."),
    "degrade": ("degrade", "Apply a condition to a recording, to hear it."),
    "pitch": ("synth", "Compare the pitch of reconstructions and references."),
    "loudness": ("synth", "Compare the loudness of reconstructions and references."),
    "timbre": ("synth", "Compare the timbre of two sets of recordings."),
    "distance": ("synth", "Measure SI-SDR, spectral distances, STOI, FAD and more."),
    "latency": ("models", "Measure how late a synthesizer or an effect answers."),
    "response": ("models", "Measure an effect's frequency response and distortion."),
    "render": ("models", "Run a synthesizer over a folder of recordings."),
    "match": ("match", "Find patterns in a stream of events."),
    "version": ("app", "Print the version."),
}
# These time no tool, which would inherit the limit on threads.
_SINGLE_THREADED = ("fingerprint.commands", "history", "score", "synth")


class _LazyGroup(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _COMMANDS and Path(cmd_name).is_dir():
            ctx.fail(
                f"{cmd_name} is a folder, not a command. To compare two folders, run: earbench "
                "timbre REFERENCES RECONSTRUCTIONS (or pitch, loudness, distance)."
            )
        if cmd_name not in _COMMANDS:
            ctx.fail(f"No such command {cmd_name!r}. {suggest(cmd_name, _COMMANDS)}")
        module, _ = _COMMANDS[cmd_name]
        if module in _SINGLE_THREADED:
            use_one_matrix_thread()
        family = import_module(f"earbench.cli.{module}").app
        family.rich_markup_mode = None
        return typer.main.get_group(family).commands[cmd_name]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])


_LogLevel = Literal["trace", "debug", "information", "info", "warning", "error", "critical", "none"]
_LEVELS = {"trace": logging.DEBUG, "information": logging.INFO, "none": logging.CRITICAL}

app = typer.Typer(
    cls=_LazyGroup,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    add_completion=False,
    no_args_is_help=True,
    epilog="Exit codes: 0 all well, 1 an expectation or requirement failed, 2 bad usage or input, "
    "3 a tool or target broke. Add --debug to any command to see tracebacks.",
)


@app.command()
def version() -> None:
    """Print the version."""
    print(f"earbench {__version__}")


def _print_version(wanted: bool) -> None:
    if wanted:
        version()
        raise typer.Exit


@app.callback()
def _set_up(
    log_level: Annotated[
        _LogLevel,
        typer.Option(
            "--log-level",
            "-l",
            case_sensitive=False,
            metavar="LEVEL",
            help="How much to say on stderr: debug, info, warning or error.",
        ),
    ] = "warning",
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Log each case.")] = False,
    very_verbose: Annotated[
        bool, typer.Option("--very-verbose", help="Log each program that starts, too.")
    ] = False,
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """A test bench for audio software: does it work, how well, and how fast?"""
    if verbose or very_verbose:
        log_level = "debug" if very_verbose else "info"
    logger = logging.getLogger("earbench")
    logger.setLevel(_LEVELS.get(log_level, log_level.upper()))
    logger.handlers = [logging.StreamHandler()]
