"""What a command says on stderr, beside its results."""

import sys


def say(message: str) -> None:
    """Tell the user how things are going."""
    print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    """Report something that may make the results misleading."""
    say(f"Warning: {message}")
