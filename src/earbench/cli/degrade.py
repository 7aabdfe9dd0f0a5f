"""`earbench degrade`."""

import re
import sys
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from earbench.audio import measure_audio, read_audio
from earbench.cli.shared.repeats import NoRepeats
from earbench.conditions import Condition, Degraded, parse_conditions, write_audio
from earbench.conditions.catalogue import BUILT_IN, find_effect
from earbench.conditions.condition import value_text
from earbench.conditions.effects.dsp import MOST_SAMPLES
from earbench.conditions.values import allowed
from earbench.conditions.writing import check_writable
from earbench.errors import EarbenchError
from earbench.support import outputs
from earbench.support.plugins import plugin_names

app = typer.Typer()


def _list_conditions(wanted: bool) -> None:
    if not wanted:
        return
    print(f"{'clean':10} No change.")
    for name in dict.fromkeys([*BUILT_IN, *plugin_names("conditions")]):
        try:
            effect = find_effect(name)
        except EarbenchError as error:
            print(f"Warning: {error}", file=sys.stderr)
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
        typer.Option(
            "--condition",
            "-c",
            metavar="CONDITION",
            help="Such as echo, noise:snr_db=10 or reverb+mp3:kbps=32. Repeated, they are chained.",
        ),
    ],
    seed: Annotated[
        int, typer.Option(min=0, help="Decides noise, dropouts and drawn strengths.")
    ] = 0,
    bits: Annotated[
        int | None,
        typer.Option(help="Of a lossless file: 16, 24, or 32 for floats. By default, as in IN."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a file that earbench did not write.")
    ] = False,
    _: Annotated[
        bool,
        typer.Option(
            "--list",
            callback=_list_conditions,
            is_eager=True,
            help="Show the conditions, with their parameters and defaults.",
        ),
    ] = False,
) -> None:
    """Apply a condition to a recording, to hear it.

    A sweep, such as noise:snr_db=20,10,0, writes a file for each strength, named after OUT.
    """
    conditions = parse_conditions("+".join(condition))
    check_writable(output, bits)
    paths = [_path_for(each, output) for each in conditions]
    for path in paths:
        inputs = [source, *conditions[0].files]
        # Any other file is judged when it is written, since one with the same bytes may go.
        outputs.require_replaceable(path, outputs.AUDIO, inputs=inputs, overwrite=True)
    info = measure_audio(source)
    samples = info.duration * info.sample_rate * info.channels
    size = f"{source}: its sound takes {samples * 4 / 2**30:.1f} GB in memory"
    if samples > MOST_SAMPLES:
        raise EarbenchError(f"{size}, and the limit is 8 GB. Cut it into shorter recordings.")
    if info.flaw:
        print(f"Warning: {info.flaw}", file=sys.stderr)
    try:
        audio = read_audio(source, mono=False)
        for each, path in zip(conditions, paths, strict=True):
            _save(each.apply(audio, seed=seed), path, bits, overwrite)
    except MemoryError:
        raise EarbenchError(
            f"{size}, and there is no room for the two or three copies that a condition needs. "
            "Cut it into shorter recordings."
        ) from None


def _save(degraded: Degraded, path: Path, bits: int | None, overwrite: bool) -> None:
    notes = list(degraded.notes)
    if lowered_db := write_audio(degraded.audio, path, bits=bits, overwrite=overwrite):
        notes.append(f"It was turned down by {lowered_db:.2g} dB, so as not to clip.")
    facts = [degraded.applied, f"{degraded.audio.duration:.2f} s"]
    if degraded.time_scale != 1:
        facts.append(f"times × {degraded.time_scale:.4g}")
    if degraded.frequency_scale != 1:
        facts.append(f"frequencies × {degraded.frequency_scale:.4g}")
    print(f"{path}: {', '.join(facts)}", flush=True)
    for note in notes:
        print(f"Warning: {path}: {note}", file=sys.stderr)


def _path_for(condition: Condition, output: Path) -> Path:
    if condition.strength is None:
        return output
    label = re.sub(r"[^\w.=-]", "", f"{condition.parameter}={value_text(condition.strength)}")
    return output.with_stem(f"{output.stem}.{label}")
