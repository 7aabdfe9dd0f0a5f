"""A command that refuses a repeated option, of which only the last value would count."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand

from earbench.errors import EarbenchError


class NoRepeats(TyperCommand):
    """Pass this as a command's `cls`. Flags, and options that take a list, may still repeat."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Count the options, then parse as usual."""
        given: list[Any] = self.make_parser(ctx).parse_args(list(args))[2]
        for option, count in Counter(given).items():
            if count > 1 and not (option.multiple or option.is_flag):
                raise EarbenchError(
                    f"{option.opts[0]} is given {count} times, but takes one value. Give it once, "
                    "or run the command once for each."
                )
        return super().parse_args(ctx, args)
