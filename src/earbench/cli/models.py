"""`earbench latency`, `response` and `render`, which run a user's model."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from earbench.cli.shared.flags import REQUIRE, SEED, keyword_flags, option
from earbench.cli.shared.measuring import View, measure
from earbench.cli.shared.settings import SettingsOption, read_settings, read_value
from earbench.commands.synthesis.latency import run_latency
from earbench.commands.synthesis.render import render_folder
from earbench.commands.synthesis.response import run_response
from earbench.report import words
from earbench.support.progress import progress_bar
from earbench.support.secrets.masker import KNOWN
from earbench.synth.nas_eval import latency_files
from earbench.synth.nas_eval.suite_config import TestSuiteConfig
from earbench.tasks.audio.programs import is_command

_MOST_ERRORS = 20

app = typer.Typer()

_Model = Annotated[
    str,
    typer.Argument(
        metavar="MODEL",
        help='file.py:name; a TorchScript, ONNX or VST3 file; or "sox {source} {output} ...".',
    ),
]
_MODEL_FLAGS = {
    "device": option("--device DEVICE", "Where a PyTorch model runs: cpu, cuda, mps."),
    "block_size": option("--block-size N", "Feed the model N samples at a time.", min=1),
    "mono": option("--mono/--no-mono", "Give the model one channel, or (frames, channels)."),
    "bits": option(
        "--bits N", "The depth of the files that a program is given: 16, 24, or 32 for floats."
    ),
    "seed": SEED,
    "load_timeout": option("--load-timeout S", "Seconds to load the model.  [default: 600]"),
}
_TIMEOUT = "Seconds for each {}.  [default: 60, plus twice its length]"
_SOURCES = option(
    "--sources A,B", "The kinds of burst.  [default: white_noise,sinusoidal,harmonic]"
)
_LENGTHS = option("--lengths A,B", "Their lengths, in samples.  [default: 4096,44100]")
_DECIBELS = option("--decibels A,B", "Their peak levels.  [default: 0,-6]")


def _name(text: str) -> str:
    return text.lower().replace("-", "_")


@app.command()
@keyword_flags(
    run_latency,
    sample_rate=option(
        "--sr --sample-rate N",
        "The sample rate.  [default: the model's; a program or plug-in: 48000]",
    ),
    iterations=option(
        "--iterations N",
        "Trials per test signal, at most 100,000.  [default: 500; a program: 3]",
        min=1,
    ),
    detector=option(
        "--detector NAME",
        "What finds the onset: combined, or another of those above.",
        parser=_name,
    ),
    offsets=option("--offset", "Also measure how late the sound ends."),
    legacy=option("--legacy", "Use nas-eval's detectors and harmonic signal."),
    **_MODEL_FLAGS,
    timeout=option("--timeout S", _TIMEOUT.format("trial")),
    require=REQUIRE,
    output=option("--output -o --save FILE", "Write nas-eval's results JSON."),
    log=option("--log FILE", "Write nas-eval's JSON log of every trial."),
)
def latency(
    model: _Model,
    *,
    settings: SettingsOption = None,
    sources: Annotated[list[str] | None, _SOURCES] = None,
    lengths: Annotated[list[str] | None, _LENGTHS] = None,
    decibels: Annotated[list[str] | None, _DECIBELS] = None,
    decay: Annotated[bool, typer.Option(help="Let each burst decay by 60 dB.")] = True,
    view: View,
    **flags: Any,
) -> None:
    """Measure how late a synthesizer or an effect answers.

    Each trial resets the model. It then plays silence, a burst at a moment that --seed draws, and a
    second or more of silence. The latency is the median delay of the bursts' waveform or, if the
    output does not keep that, of their onset. Each test signal's figures are given too, under its
    `label`. With --block-size, each block is also timed against its deadline.

    An onset must be within 40 dB of the output's peak, and above what the model does before the
    burst. So gain, a constant offset, hum and hiss do not move it. These detectors find it:

    amplitude looks at each sample, both as it is and above 600 Hz. energy looks at the RMS of the
    last 64 samples. Both read a clean delay of 100 samples as 100.

    spectral_flux looks for rises in a 256-point spectrum every 32 samples, so it notices when a
    drone changes pitch. It reads that delay as 122. librosa is librosa's onset strength every 512
    samples, and reads it as 512.

    combined uses amplitude. If that does not stand clear of the noise, it warns and tries
    cross-correlation, then energy, then spectral_flux.
    """
    suite = TestSuiteConfig(
        sources and [_name(str(name)) for name in _items(sources)],
        _items(lengths) if lengths else None,
        _items(decibels) if decibels else None,
        [decay],
    )
    layouts = [(flags.get("output"), latency_files.RESULTS), (flags.get("log"), latency_files.LOG)]
    view.require_writable(*layouts, inputs=_files_of(model))
    flags |= {"suite": suite, "config": read_settings(settings)}
    view.finish(measure(run_latency, model, counted="Trials", **flags))


@app.command()
@keyword_flags(
    run_response,
    sample_rate=option(
        "--sr --sample-rate N",
        "The sample rate.  [default: the model's; a program or plug-in: 48000]",
    ),
    level_db=option("--level-db DB", "The peak of the sines, in dBFS."),
    **_MODEL_FLAGS,
    timeout=option("--timeout S", "Seconds for each frequency.  [default: 150]"),
    require=REQUIRE,
)
def response(model: _Model, *, settings: SettingsOption = None, view: View, **flags: Any) -> None:
    """Measure an effect's gain, phase, group delay, distortion, aliasing and noise.

    A sine is played at each nominal third octave from 20 Hz to 20 kHz, below 47% of the sample
    rate. Each sine settles for a second, or for ten if the output is still changing. An effect that
    never settles gets a warning. A harmonic counts only if it stands 15 dB above the noise around
    it.

    It also checks whether the output depends on the block size, and whether silence, a full-scale
    step or a change of rate makes it NaN.

    If the output's channels differ, each is measured, under a name such as "effect (channel 2)". A
    requirement must then hold for all of them.
    """
    view.require_writable(inputs=_files_of(model))
    view.finish(
        measure(run_response, model, counted="Sines", config=read_settings(settings), **flags)
    )


@app.command()
@keyword_flags(
    render_folder,
    sample_rate=option(
        "--sr --sample-rate N",
        "The rate to work at.  [default: the model's, else each recording's]",
        min=1000,
        max=768_000,
    ),
    **_MODEL_FLAGS,
    whole=option("--whole", "Pad to --block-size, but feed each file in one call."),
    timeout=option("--timeout S", _TIMEOUT.format("recording")),
    overwrite=option("--overwrite", "Replace files in OUT that were not rendered."),
)
def render(
    model: _Model,
    inputs: Annotated[Path, typer.Argument(metavar="IN", help="A folder of recordings, or one.")],
    outputs: Annotated[Path, typer.Argument(metavar="OUT", help="The folder to write to.")],
    *,
    settings: SettingsOption = None,
    **flags: Any,
) -> None:
    """Run a synthesizer over a folder of recordings.

    Each recording gives a 32-bit float WAV file with the same relative name and length, ready for
    pitch, loudness, timbre and distance. Nothing is clipped or normalised. Channels are mixed to
    mono first, unless the model takes them. With --block-size, the input is padded to whole blocks,
    and the padding is cut off again.

    Files are rendered one at a time. Before each, the global generators of Python, NumPy and
    PyTorch are seeded and the model is reset. A model whose output still varies gets a warning.

    A file that cannot be read (exit code 2), or on which the model raises, crashes, hangs or gives
    NaN (exit code 3), is named and gets no output. The others are still rendered. A recording may
    have 2^27 samples (50 minutes at 44.1 kHz).

    Files that render wrote earlier from this working folder are removed first, so that two models'
    outputs are never mixed. Each new file appears whole or not at all.
    """
    with progress_bar("Files") as progress:
        flags |= {"config": read_settings(settings), "progress": progress}
        rendering = render_folder(model, inputs, outputs, **flags)
    lines = [f"Warning: {warning}" for warning in rendering.warnings]
    # A model that can no longer be loaded gives one and the same error for every recording.
    lines += list(dict.fromkeys(f"Error: {error}" for error in rendering.errors))[:_MOST_ERRORS]
    for line in lines:
        print(words.printable(KNOWN.message(line)), file=sys.stderr)
    done = f"{words.plural(len(rendering.written), 'recording')} ({rendering.seconds:,.1f} s)"
    failed = f"; {len(rendering.errors):,} failed" if rendering.errors else ""
    print(words.printable(f"Rendered {done} into {outputs}{failed}."))
    raise typer.Exit(rendering.exit_code)


def _files_of(model: str) -> list[Path]:
    return [] if is_command(model) else [Path(model), Path(model.rpartition(":")[0])]


def _items(options: list[str]) -> list[Any]:
    return [read_value(item) for text in options for item in text.replace(",", " ").split()]
