"""`devices`."""

import json
from typing import Annotated, Literal

import typer

from earbench.cli.shared.flags import option
from earbench.commands.devices import describe_devices
from earbench.errors import ExitCode
from earbench.report.words import printable

app = typer.Typer()


@app.command()
def devices(
    target: Annotated[
        list[str] | None,
        option("--target ADDRESS", "Connect to this one, and describe it. Repeatable."),
    ] = None,
    list_format: Annotated[
        Literal["text", "json"], option("--format", "Print lines, or JSON.")
    ] = "text",
) -> None:
    """List this machine and what adb sees. Any host that `ssh` reaches is a target too."""
    found = describe_devices(target or ())
    if list_format == "json":
        print(json.dumps([vars(device) for device in found], indent=2))
    else:
        width = max(len(device.address) for device in found)
        for device in found:
            state = "ready    " if device.is_ready else "not ready"
            print(printable(f"{device.address:{width}}  {state}  {device.about}".rstrip()))
    if target and not all(device.is_ready for device in found):
        raise typer.Exit(ExitCode.BROKEN)
