"""`--set NAME=VALUE`: a tool's settings on the command line."""

import json
from contextlib import suppress
from typing import Annotated, Any

from earbench.cli.shared.flags import option
from earbench.errors import EarbenchError

SettingsOption = Annotated[
    list[str] | None,
    option("--set NAME=VALUE", "Give the tool or model a setting, such as gain=0.5. Repeatable."),
]


def read_settings(settings: list[str] | None) -> dict[str, Any]:
    """Read each NAME=VALUE."""
    config = {}
    for setting in settings or ():
        name, equals, value = setting.partition("=")
        if not equals or not name.strip().isidentifier():
            raise EarbenchError(f"--set: {setting!r} is not NAME=VALUE. Try --set gain=0.5.")
        config[name.strip()] = read_value(value)
    return config


def read_value(text: str) -> Any:
    """Read a number, a truth value, a list or a mapping; anything else is text."""
    constants = {"true": True, "false": False, "none": None, "null": None}
    if text.lower() in constants:
        return constants[text.lower()]
    for read in (int, float, json.loads):
        with suppress(ValueError, RecursionError):
            value = read(text)
            # A run is saved as JSON, which has no infinity or NaN.
            json.dumps(value, allow_nan=False)
            return value
    return text
