"""The command line: parse arguments, call one function, print."""

import errno
import gc
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from earbench.cli.fingerprint.quick import run_plain_command
from earbench.errors import EarbenchError, ExitCode

_FULL_DISK_ADVICE = " Check the disks of the output, of $TMPDIR and of $EARBENCH_HOME."


def main() -> NoReturn:
    """Run `earbench`, turning every problem into a message and an exit code."""
    # Imports and large suites make many objects and little garbage: look for it less often.
    gc.set_threshold(300_000, 50)

    # Being asked to stop is handled as Ctrl-C is, so that tools end and the run is saved.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for name in ("stdin", "stdout", "stderr"):
        # A stream that the caller closed is None.
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: PTH123, SIM115
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    words = sys.argv[1:]
    options = words[: words.index("--")] if "--" in words else words
    debug = "--debug" in options
    if debug:
        words.remove("--debug")
    try:
        _run(words)
    except KeyboardInterrupt:
        sys.exit(ExitCode.INTERRUPTED)
    except BrokenPipeError:
        pass
    except Exception as error:
        from earbench.support.secrets.masker import KNOWN
        from earbench.support.secrets.named import hide_in_urls

        if debug:
            import traceback

            print(hide_in_urls(KNOWN.message(traceback.format_exc()), []), end="", file=sys.stderr)
        message, code = _explain(error)
        print(f"Error: {hide_in_urls(KNOWN.message(message), [])}", file=sys.stderr)
        sys.exit(code)
    finally:
        # What could not be written would be tried again on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # Spares a search of every module for garbage on the way out.
        gc.freeze()
    sys.exit(ExitCode.OK)


def _run(words: list[str]) -> None:
    try:
        if (code := run_plain_command(words)) is not None:
            sys.exit(code)
        from earbench.cli.app import app

        app(words, prog_name="earbench")
    finally:
        # A reader that has left must not change the exit code, but a full disk must.
        with suppress(BrokenPipeError):
            sys.stdout.flush()


def _explain(error: Exception) -> tuple[str, ExitCode]:
    if isinstance(error, EarbenchError):
        return str(error), error.exit_code
    if isinstance(error, OSError) and error.strerror:
        place = f"{error.filename}: " if error.filename else ""
        is_full = error.errno == errno.ENOSPC and not place
        advice = _FULL_DISK_ADVICE if is_full else ""
        return f"{place}{error.strerror}.{advice}", ExitCode.BAD_INPUT
    if isinstance(error, MemoryError):
        return "there is too little memory. Try less input, or fewer --jobs.", ExitCode.BAD_INPUT
    if isinstance(error, UnicodeEncodeError) and sys.getfilesystemencoding() != "utf-8":
        return f"this locale cannot spell {error.object!a}. Set PYTHONUTF8=1.", ExitCode.BAD_INPUT
    return f"earbench itself failed: {error!r}. Add --debug to see where.", ExitCode.BROKEN
