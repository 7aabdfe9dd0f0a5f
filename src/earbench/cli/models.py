"""`earbench latency` and `earbench render`, which run a user's model."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from earbench.cli.shared.measuring import (
    FiguresOption,
    FormatOption,
    ReportOption,
    RunFormat,
    SeedOption,
    command_line,
    finish,
    require_writable,
)
from earbench.errors import EarbenchError
from earbench.report import words
from earbench.support.outputs import LATENCY_LOG, LATENCY_RESULTS
from earbench.support.progress import progress_bar
from earbench.support.secrets.masker import KNOWN

_MOST_ERRORS = 20

app = typer.Typer()

_Model = Annotated[
    str,
    typer.Argument(
        metavar="MODEL", help="file.py:function, file.py:Wrapper, or a TorchScript file."
    ),
]
_Device = Annotated[
    str,
    typer.Option("--device", metavar="DEVICE", help="Where a PyTorch model runs: cpu, cuda, mps."),
]
_Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A keyword argument for the model."),
]
_BlockSize = Annotated[
    int | None,
    typer.Option("--block-size", metavar="N", min=1, help="Feed the model N samples at a time."),
]
_LoadTimeout = Annotated[
    float | None,
    typer.Option("--load-timeout", metavar="S", help="Seconds to load the model.  [default: 600]"),
]


def _timeout_option(what: str) -> Any:
    text = f"Seconds for each {what}.  [default: 60, plus twice its length]"
    return typer.Option("--timeout", metavar="S", help=text)


def _list_option(flag: str, text: str) -> Any:
    return typer.Option(flag, metavar="A,B", help=text)


@app.command()
def latency(
    model: _Model,
    sample_rate: Annotated[
        int | None,
        typer.Option(
            "--sr", "--sample-rate", metavar="N", help="The sample rate.  [default: the model's]"
        ),
    ] = None,
    iterations: Annotated[
        int, typer.Option("--iterations", metavar="N", min=1, help="Trials per test signal.")
    ] = 500,
    device: _Device = "cpu",
    block_size: _BlockSize = None,
    settings: _Settings = None,
    sources: Annotated[
        list[str] | None, _list_option("--sources", "[default: white_noise,sinusoidal,harmonic]")
    ] = None,
    lengths: Annotated[
        list[str] | None, _list_option("--lengths", "Bursts, in samples.  [default: 4096,44100]")
    ] = None,
    decibels: Annotated[
        list[str] | None, _list_option("--decibels", "Their peak levels.  [default: 0,-6]")
    ] = None,
    decay: Annotated[bool, typer.Option(help="Let each burst decay by 60 dB.")] = True,
    detector: Annotated[
        str,
        typer.Option(
            "--detector",
            metavar="NAME",
            help="combined, amplitude, energy, spectral_flux or librosa.",
        ),
    ] = "combined",
    offset: Annotated[
        bool, typer.Option("--offset", help="Also measure how late the sound ends.")
    ] = False,
    legacy: Annotated[
        bool, typer.Option("--legacy", help="Use nas-eval's detectors and harmonic signal.")
    ] = False,
    seed: SeedOption = 42,
    timeout: Annotated[float | None, _timeout_option("trial")] = None,
    load_timeout: _LoadTimeout = None,
    run_format: FormatOption = RunFormat.TEXT,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", "--save", metavar="FILE", help="Write nas-eval's results JSON."
        ),
    ] = None,
    log: Annotated[
        Path | None,
        typer.Option("--log", metavar="FILE", help="Write nas-eval's JSON log of every trial."),
    ] = None,
    report: ReportOption = None,
    figures: FiguresOption = None,
) -> None:
    """Measure how late a synthesizer answers.

    Bursts of noise and tones start at random moments, and the latency is the median time until the
    output starts. With --block-size, each block is also timed against its deadline.
    """
    from earbench.commands.synthesis.latency import run_latency
    from earbench.synth.nas_eval.suite_config import TestSuiteConfig

    suite = TestSuiteConfig(
        sources and [str(name).lower().replace("-", "_") for name in _items(sources)],
        _items(lengths) if lengths else None,
        _items(decibels) if decibels else None,
        [decay],
    )
    layouts = [(output, LATENCY_RESULTS), (log, LATENCY_LOG)]
    model_files = [Path(model), Path(model.rpartition(":")[0])]
    require_writable(report, others=layouts, folders=[figures], inputs=model_files)
    with progress_bar("Trials") as progress:
        run = run_latency(
            model,
            sample_rate=sample_rate,
            iterations=iterations,
            suite=suite,
            detector=detector.lower().replace("-", "_"),
            offsets=offset,
            block_size=block_size,
            legacy=legacy,
            device=device,
            config=_config(settings),
            seed=seed,
            timeout=timeout,
            load_timeout=load_timeout,
            output=output,
            log=log,
            progress=progress,
            command=command_line(),
        )
    finish(run, run_format, report, figures)


@app.command()
def render(
    model: _Model,
    inputs: Annotated[Path, typer.Argument(metavar="IN", help="A folder of recordings, or one.")],
    outputs: Annotated[Path, typer.Argument(metavar="OUT", help="The folder to write to.")],
    sample_rate: Annotated[
        int | None,
        typer.Option(
            "--sr",
            "--sample-rate",
            metavar="N",
            min=1000,
            max=768_000,
            help="The rate to work at.  [default: the model's, else each recording's]",
        ),
    ] = None,
    block_size: _BlockSize = None,
    whole: Annotated[
        bool, typer.Option("--whole", help="Pad to --block-size, but feed each file in one call.")
    ] = False,
    device: _Device = "cpu",
    settings: _Settings = None,
    seed: SeedOption = 0,
    timeout: Annotated[float | None, _timeout_option("recording")] = None,
    load_timeout: _LoadTimeout = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files in OUT that were not rendered.")
    ] = False,
) -> None:
    """Run a synthesizer over a folder of recordings.

    Each file is rendered from the same seed and a fresh state, into a float WAV file of the same
    name and length, ready for pitch, loudness, timbre and distance.
    """
    from earbench.commands.synthesis.render import render_folder

    with progress_bar("Files") as progress:
        rendering = render_folder(
            model,
            inputs,
            outputs,
            sample_rate=sample_rate,
            block_size=block_size,
            whole=whole,
            device=device,
            config=_config(settings),
            seed=seed,
            overwrite=overwrite,
            timeout=timeout,
            load_timeout=load_timeout,
            progress=progress,
        )
    lines = [f"Warning: {warning}" for warning in rendering.warnings]
    # A model that can no longer be loaded gives one and the same error for every recording.
    lines += list(dict.fromkeys(f"Error: {error}" for error in rendering.errors))[:_MOST_ERRORS]
    for line in lines:
        print(words.printable(KNOWN.message(line)), file=sys.stderr)
    done = f"{words.plural(len(rendering.written), 'recording')} ({rendering.seconds:,.1f} s)"
    failed = f"; {len(rendering.errors):,} failed" if rendering.errors else ""
    print(words.printable(f"Rendered {done} into {outputs}{failed}."))
    raise typer.Exit(rendering.exit_code)


def _config(settings: list[str] | None) -> dict[str, Any]:
    config = {}
    for setting in settings or ():
        name, equals, value = setting.partition("=")
        if not equals or not name.strip().isidentifier():
            raise EarbenchError(f"--set: {setting!r} is not NAME=VALUE. Try --set gain=0.5.")
        config[name.strip()] = _value(value)
    return config


def _items(options: list[str]) -> list[Any]:
    return [_value(item) for text in options for item in text.replace(",", " ").split()]


def _value(text: str) -> Any:
    """Read a number, a truth value, a list or a mapping; anything else is text."""
    constants = {"true": True, "false": False, "none": None, "null": None}
    if text.lower() in constants:
        return constants[text.lower()]
    for read in (int, float, json.loads):
        with suppress(ValueError):
            value = read(text)
            # A run is saved as JSON, which has no infinity or NaN.
            json.dumps(value, allow_nan=False)
            return value
    return text
