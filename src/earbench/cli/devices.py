"""`devices`."""

import json
from enum import StrEnum
from typing import Annotated

import typer

from earbench.commands.devices.run import describe_devices
from earbench.errors import ExitCode
from earbench.report.words import printable

app = typer.Typer()


class _Format(StrEnum):
    TEXT = "text"
    JSON = "json"


@app.command()
def devices(
    target: Annotated[
        list[str] | None,
        typer.Option(metavar="ADDRESS", help="Connect to this one, and describe it. Repeatable."),
    ] = None,
    list_format: Annotated[
        _Format, typer.Option("--format", case_sensitive=False, help="Print lines, or JSON.")
    ] = _Format.TEXT,
) -> None:
    """List this machine and what adb sees. Any host that `ssh` reaches is a target too."""
    found = describe_devices(target or ())
    if list_format == _Format.JSON:
        print(json.dumps([vars(device) for device in found], indent=2))
    else:
        width = max(len(device.address) for device in found)
        for device in found:
            state = "ready    " if device.is_ready else "not ready"
            print(printable(f"{device.address:{width}}  {state}  {device.about}".rstrip()))
    if target and not all(device.is_ready for device in found):
        raise typer.Exit(ExitCode.BROKEN)
