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
        option(
            "--target ADDRESS",
            "Connect, and show the machine, its free space and what it can measure. Repeatable.",
        ),
    ] = None,
    list_format: Annotated[
        Literal["text", "json"], option("--format", "Print lines, or JSON.")
    ] = "text",
) -> None:
    """List this machine and the devices that adb sees.

    Other commands take these addresses with --target:

    - `local` is this machine, and the default.

    - `ssh://HOST` or `ssh://USER@HOST:PORT` uses the system's ssh, with your keys, configuration
    and host-key checking, on one shared connection. It must connect without asking anything.

    - `adb://SERIAL` is a device from this list. `adb://` alone is the only one attached.
    `adb://HOST:PORT` is connected to if need be.

    An address may end in a folder, as in `ssh://recorder/mnt/card`. A run makes its own folder in
    there, named `earbench-` and 16 hex digits. The default is the first of `$TMPDIR`,
    `/data/local/tmp` and `/tmp` that can be written.
    """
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
