"""`earbench pitch`, `loudness`, `timbre` and `distance`."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from earbench.cli.shared.flags import JOBS, REQUIRE, SEED, keyword_flags, option
from earbench.cli.shared.measuring import RunFormat, View, measure, write_outputs
from earbench.commands.synthesis.distance import compare_distance
from earbench.commands.synthesis.folder_run import Comparing
from earbench.commands.synthesis.paired import compare_loudness, compare_pitch
from earbench.commands.synthesis.timbre import compare_timbre
from earbench.errors import EarbenchError
from earbench.report import render, words
from earbench.report.sections.synthesis import mmd_image
from earbench.report.terminal import render_text
from earbench.runs import Run
from earbench.support import outputs
from earbench.synth.nas_eval import files as nas_eval

_COMMANDS: dict[str, Callable[..., Run]] = {
    "pitch": compare_pitch,
    "loudness": compare_loudness,
    "timbre": compare_timbre,
    "distance": compare_distance,
}
_ALIGNMENT = (
    "Each output is first shifted by its lag, which is sought within half a second either "
    "way. If the output is longer, at least 5 s of the extra length is searched too, or all "
    "of it for a short clip; a warning says when the search was cut. The search ignores a "
    "steady offset, so a shift cannot hide a gain or a detuning, and it gains nothing by "
    "pushing frames out of the overlap. A lag of 0.1 s or more gets a warning."
)
_HELP = {
    "pitch": (
        "Compare the pitch of reconstructions and references, paired by name.\n\n"
        "Each tracker covers 50 to 2,000 Hz. The first run of crepe or pyin compiles for some "
        "seconds. They settle each frame once ten seconds have followed it, so memory does not "
        "grow with a file.\n\n"
        "crepe is the full CREPE model, with a frame every 5 ms. Its normalised activations are "
        "decoded by Viterbi, and refined by their mean within four bins. A frame is voiced at "
        "an activation of 0.85, unless its RMS is 60 dB below the file's peak or below -80 "
        "dBFS.\n\n"
        "pyin is pYIN as librosa 0.11 defines it, whichever librosa is installed, with a frame "
        "every 5 ms and steps of 10 cents. A frame has 2,048 samples, or more above 48 kHz.\n\n"
        "swift is the swift-f0 package, with a frame every 16 ms. A frame is voiced at a "
        "confidence of 0.5.\n\n" + _ALIGNMENT
    ),
    "loudness": (
        "Compare the loudness of reconstructions and references, paired by name.\n\n" + _ALIGNMENT
    ),
    "timbre": (
        "Compare the timbre of two sets of recordings, by squared MMD of their MFCCs.\n\n"
        "Files are not paired. A set is a folder's own files, or those of its subfolders if it "
        "has none. It may give 100,000 texture windows (6.4 hours at 44.1 kHz), since the time "
        "grows with their square. With several channels, --require needs --channel too.\n\n"
        "With --matrix voice-sax, the rows are voice and sax, and the columns are those two and "
        "then each model. A good transfer is nearer to sax than to voice."
    ),
    "distance": (
        "Measure SI-SDR, spectral distances or other --measures of pairs.\n\n"
        "With --embed, or with saved embeddings in place of audio, it measures FAD and KAD. "
        "Saved embeddings are a folder of .npy files or an .npz, with an array for each "
        "recording, or one .npy whose rows count as recordings.\n\n"
        "--embed takes whisper-tiny, whisper-base, whisper-small, wav2vec2-base, or the folder "
        "or Hugging Face name of a Whisper, wav2vec 2.0, HuBERT or WavLM model. It also takes "
        "FILE.py:function, which runs in a child process and is seeded for each file. It is "
        "given a whole file, of at most 2^27 samples (50 minutes at 44.1 kHz)."
    ),
}
# Parameters that only some of the commands use.
_USED_BY = {
    **dict.fromkeys(("tracker", "device", "weights", "dither"), ("pitch",)),
    **dict.fromkeys(("save", "plot"), ("timbre",)),
    **dict.fromkeys(("align", "embed", "sets", "timeout", "load_timeout"), ("distance",)),
    **dict.fromkeys(("measures", "inputs"), ("distance",)),
    "activation": ("loudness",),
    "skip_unpaired": ("pitch", "loudness", "distance"),
    "allow_short": ("pitch", "loudness", "distance"),
    "recursive": ("timbre", "distance"),
}
# nas-eval takes these for more commands than use them, and so do its users' scripts.
_TOLERATED = ("tracker", "device", "activation", "skip_unpaired", "recursive")
_MOST_WARNINGS = 20

app = typer.Typer()


class _Command(TyperCommand):
    """A command whose help lists only the flags that it uses."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        for parameter in self.params:
            if self.name not in _USED_BY.get(parameter.name or "", _HELP):
                parameter.hidden = True  # type: ignore[attr-defined]


class _Warner:
    """Prints warnings as they arise, so that a long run can be stopped in time."""

    count = 0

    def __call__(self, warning: str) -> None:
        self.count += 1
        if self.count <= _MOST_WARNINGS:
            print(f"Warning: {words.printable(warning)}", file=sys.stderr, flush=True)


@keyword_flags(
    Comparing,
    sample_rate=option(
        "--sr --sample-rate N",
        "Resample to this rate, from 4,000 to 768,000 Hz.  [default: that of the files]",
    ),
    legacy=option(
        "--legacy", "Use nas-eval's pitch trackers, with their faults. No other figure changes."
    ),
    maxlen=option("--maxlen N", "Keep N samples of each file, after resampling."),
    channel=option(
        "--channel WHICH",
        "Which channels to score: first, mix or each.  [default: each; timbre: first]",
        parser=str.lower,
    ),
    matrix=option(
        "--matrix A-B",
        "Compare REFERENCES/A with each RECONSTRUCTIONS/*B*/A. If hyphens in the names leave "
        "any doubt, write A/B.",
    ),
    against_self=option("--self", "Score the references against themselves first."),
    allow_short=option(
        "--allow-short", "Score the overlap even if an output lacks over 10% and over 0.1 s."
    ),
    skip_unpaired=option("--skip-unpaired", "Go on when a reference has no reconstruction."),
    recursive=option("--recursive", "Include a set's subfolders."),
    cache=option(
        "--cache",
        "Keep tracks and texture windows in .earbench/cache/features, and reuse them for the "
        "same audio, settings and version.",
    ),
    jobs=JOBS,
    seed=SEED,
    require=REQUIRE,
)
@keyword_flags(
    compare_pitch,
    tracker=option("--pitch TRACKER", "The pitch tracker: crepe, pyin or swift.", parser=str.lower),
    device=option(
        "--device DEVICE",
        "Where CREPE runs: cpu, or cuda with PyTorch. Without a GPU, cuda warns and uses the CPU.",
        parser=str.lower,
    ),
    weights=option(
        "--weights FILE",
        "CREPE's weights, for use offline: the torchcrepe 0.0.24 wheel or its full.pth. They "
        "must match a pinned SHA-256, and their pickle is never read.  [default: "
        "$EARBENCH_CREPE_WEIGHTS]",
    ),
    dither=option(
        "--dither", "Add noise to CREPE's pitch as torchcrepe does, but drawn from --seed."
    ),
)
@keyword_flags(
    compare_loudness,
    activation=option("--activation", "Score the rise in level from frame to frame."),
)
@keyword_flags(
    compare_distance,
    measures=option(
        "--measures --measure A,B",
        "distance, signal, loudness, stoi, estoi, dnsmos, mcd, pesq or FILE.py:function.  "
        "[default: distance]",
    ),
    inputs=option(
        "--inputs FOLDER",
        "What the tools were given. Each measure then gets an improvement over that.",
    ),
    align=option("--align/--no-align", "Take each output's delay out first."),
    sets=option("--sets", "Do not pair files. Measure only FAD and KAD, of all files."),
    timeout=option(
        "--timeout S", "Seconds for your code on a file.  [default: 60, plus twice its length]"
    ),
    load_timeout=option("--load-timeout S", "Seconds to load your code.  [default: 600]"),
)
def _compare(
    context: typer.Context,
    references: Annotated[
        Path,
        typer.Argument(metavar="REFERENCES", help="The original recordings: a folder, or a file."),
    ],
    reconstructions: Annotated[
        list[Path],
        typer.Argument(
            metavar="RECONSTRUCTIONS", help="A folder of outputs for each synthesizer, or a file."
        ),
    ],
    *,
    embed: Annotated[
        str | None,
        option("--embed MODEL", "Add FAD and KAD, from this model's embeddings."),
    ] = None,
    output: Annotated[
        Path | None,
        option(
            "--output -o FILE",
            "Write the results as JSON, in nas-eval's layout. A name without an ending gets "
            ".json, and --legacy replaces any other ending. Without this, pitch writes "
            "pitch_results.json and loudness writes loudness_results.json.",
        ),
    ] = None,
    save: Annotated[Path | None, option("--save FILE", "Write the float64 matrix as .npy.")] = None,
    plot: Annotated[
        Path | None,
        option(
            "--plot FILE",
            "Draw the matrix as PNG, SVG or PDF, with each column's minimum outlined.",
        ),
    ] = None,
    view: View,
    **flags: Any,
) -> None:
    kind, warner = context.command.name or "", _Warner()
    _check_flags(kind, context, warner)
    shared = [field.name for field in fields(Comparing) if field.name in flags]
    options = Comparing(**{name: flags.pop(name) for name in shared})
    own = {x: value for x, value in (flags | {"embed": embed}).items() if kind in _USED_BY[x]}
    files: list[tuple[Path, outputs.Kind, Callable[[Run], bytes]]] = []
    if output := nas_eval.results_path(output, kind, options.matrix, legacy=options.legacy):
        files.append((output, nas_eval.RESULTS, nas_eval.results_json))
    if save:
        files.append((nas_eval.matrix_path(save), nas_eval.MATRIX, nas_eval.matrix_npy))
    if plot:
        plot = nas_eval.plot_path(plot)
        draw = partial(mmd_image, image_format=plot.suffix[1:].lower())
        files.append((plot, nas_eval.PLOT, draw))
    others = [(path, file_kind) for path, file_kind, _ in files]
    view.require_writable(*others, inputs=[references, *reconstructions])

    run = measure(
        _COMMANDS[kind], references, reconstructions, options, counted="Files", warn=warner, **own
    )
    for path, file_kind, content in files:
        outputs.write(path, content(run), file_kind)
    if (hidden := warner.count - _MOST_WARNINGS) > 0:
        print(f"... and {hidden:,} more warnings, which the run keeps.", file=sys.stderr)
    is_text = view.run_format == RunFormat.TEXT
    with suppress(BrokenPipeError):
        print(render_text(run) if is_text else render(run, view.run_format).decode(), end="")
        for path, _, _ in files:
            print(f"Wrote {path}", file=sys.stdout if is_text else sys.stderr)
        sys.stdout.flush()
    write_outputs(
        run, [(view.report, "html")] if view.report else [], view.figures, quietly=not is_text
    )
    raise typer.Exit(run.exit_code)


def _check_flags(kind: str, context: typer.Context, warn: _Warner) -> None:
    for flag in context.command.params:
        name = flag.name or ""
        users = _USED_BY.get(name, (kind,))
        if kind not in users and context.params[name] not in (flag.default, ()):
            problem = f"{flag.opts[0]} is for `earbench {users[0]}`, not {kind}."
            if name not in _TOLERATED:
                raise EarbenchError(f"{problem} See `earbench {kind} --help`.")
            warn(f"{problem} It does nothing here.")


for _name, _text in _HELP.items():
    app.command(_name, cls=_Command, help=_text)(_compare)
