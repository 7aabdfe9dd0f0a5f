"""`earbench degrade`."""

import textwrap
from itertools import starmap
from pathlib import Path
from typing import Annotated

import typer

from earbench.cli.shared.flags import NoRepeats, option
from earbench.cli.shared.messages import warn
from earbench.commands.degrade import degrade_file
from earbench.conditions import Degraded
from earbench.conditions.catalogue import BUILT_IN, find_effect
from earbench.conditions.condition import value_text
from earbench.conditions.values import allowed
from earbench.errors import EarbenchError
from earbench.support.plugins import plugin_names

app = typer.Typer()

_LIST_HELP = "Show the effects, including those of plug-ins, with their parameters."


def _list_conditions(wanted: bool) -> None:
    if not wanted:
        return
    print(f"{'clean':10} No change.")
    for name in dict.fromkeys([*BUILT_IN, *plugin_names("conditions")]):
        try:
            effect = find_effect(name)
        except EarbenchError as error:
            warn(str(error))
            continue
        summary = (effect.apply.__doc__ or "").strip().partition("\n")[0].replace("`", "")
        print(textwrap.fill(f"{name:10} {summary}", 100, subsequent_indent=" " * 11))
        for parameter in effect.parameters:
            default = "" if parameter.default is None else f"={value_text(parameter.default)}"
            print(f"{'':13}{parameter.name + default:18} {allowed(parameter)}")
    raise typer.Exit


@app.command(cls=NoRepeats)
def degrade(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A recording.")],
    output: Annotated[
        Path,
        typer.Argument(metavar="OUT", help="A .wav, .flac, .aiff, .ogg, .mp3, .m4a or .opus file."),
    ],
    condition: Annotated[
        list[str],
        option(
            "--condition -c CONDITION",
            "Such as echo, noise:snr_db=10 or reverb+mp3:kbps=32. Repeated, they are chained.",
        ),
    ],
    seed: Annotated[
        int, option("--seed N", "Seeds the noise, rooms, dropouts and drawn strengths.", min=0)
    ] = 0,
    bits: Annotated[
        int | None,
        option(
            "--bits N", "The depth of a lossless file: 16, 24, or 32 for floats. Default: IN's."
        ),
    ] = None,
    overwrite: Annotated[
        bool, option("--overwrite", "Replace a file that earbench did not write.")
    ] = False,
    _: Annotated[
        bool, option("--list", _LIST_HELP, callback=_list_conditions, is_eager=True)
    ] = False,
) -> None:
    """Apply a condition to a recording, to hear it.

    A sweep, such as noise:snr_db=20,10,0, writes a file for each strength, such as
    out.snr_db=10.wav. A lossy format adds its own coding, so choose a lossless one to hear only the
    condition. One seed gives the same bytes each time.

    A lossless file keeps the depth of IN: 16, 24 or 32-bit integers, or floats. FLAC holds at most
    24 bits, and AIFF gets 32-bit integers in place of floats. A lossy IN counts as 16-bit. There is
    no dither, so 16-bit audio is coarsely quantised after gain:db=-60.

    Writing never clips. Audio that exceeds full scale is turned down as a whole, just enough to
    fit, and a warning says by how much. Floats are written as they are.

    The whole recording is held in memory, at 4 bytes a sample. The limit is 8 GB, or about 12 hours
    of mono at 48 kHz. OUT appears whole or not at all; only kill -9 can leave a hidden .part file
    beside it.
    """
    written = degrade_file(
        source, output, "+".join(condition), seed=seed, bits=bits, overwrite=overwrite, warn=warn
    )
    # A loop over `written` itself would hold each result in memory while the next is made.
    for line in starmap(_describe, written):
        print(line, flush=True)


def _describe(path: Path, degraded: Degraded) -> str:
    facts = [degraded.applied, f"{degraded.audio.duration:.2f} s"]
    if degraded.time_scale != 1:
        facts.append(f"times × {degraded.time_scale:.4g}")
    if degraded.frequency_scale != 1:
        facts.append(f"frequencies × {degraded.frequency_scale:.4g}")
    return f"{path}: {', '.join(facts)}"
