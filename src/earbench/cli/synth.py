"""`earbench pitch`, `loudness`, `timbre` and `distance`."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from earbench.cli.shared.measuring import (
    FiguresOption,
    FormatOption,
    JobsOption,
    ReportOption,
    RunFormat,
    SeedOption,
    command_line,
    require_writable,
    write_outputs,
)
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
from earbench.support.progress import progress_bar
from earbench.synth.nas_eval.files import matrix_npy, matrix_path, results_json, results_path

_HELP = {
    "pitch": "Compare the pitch of reconstructions and references, paired by name.",
    "loudness": "Compare the loudness of reconstructions and references, paired by name.",
    "timbre": "Compare the timbre of two sets of recordings, by squared MMD of their MFCCs.",
    "distance": "Measure STFT and mel distances, SI-SDR and LUFS difference of pairs. With "
    "--embed, or saved embeddings (.npy, .npz) in place of audio, measure FAD and KAD.",
}
# Parameters that only some of the commands use.
_USED_BY = {
    **dict.fromkeys(("pitch", "device", "weights", "dither"), ("pitch",)),
    **dict.fromkeys(("save", "plot"), ("timbre",)),
    **dict.fromkeys(("align", "embed", "sets", "timeout", "load_timeout"), ("distance",)),
    "activation": ("loudness",),
    "skip_unpaired": ("pitch", "loudness", "distance"),
    "allow_short": ("pitch", "loudness", "distance"),
    "recursive": ("timbre", "distance"),
}
# nas-eval takes these for more commands than use them, and so do its users' scripts.
_TOLERATED = ("pitch", "device", "activation", "skip_unpaired", "recursive")
_IMAGE_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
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


def _flag(flag: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(*flag.split(), metavar=metavar, help=text, show_default=False)


def _compare(
    context: typer.Context,
    references: Annotated[Path, typer.Argument(metavar="REFERENCES", help="A folder, or a file.")],
    reconstructions: Annotated[
        list[Path],
        typer.Argument(metavar="RECONSTRUCTIONS...", help="What each synthesizer made."),
    ],
    sample_rate: Annotated[
        int | None,
        _flag("--sr --sample-rate", "Evaluate at this rate.  [default: that of the files]", "N"),
    ] = None,
    pitch: Annotated[
        str | None, _flag("--pitch", "crepe, pyin or swift.  [default: crepe]", "TRACKER")
    ] = None,
    device: Annotated[
        str | None, _flag("--device", "Where CREPE runs: cpu or cuda.  [default: cpu]", "DEVICE")
    ] = None,
    weights: Annotated[
        Path | None, _flag("--weights", "The torchcrepe wheel or its full.pth, if offline.", "FILE")
    ] = None,
    dither: Annotated[bool, _flag("--dither", "Add torchcrepe's noise, drawn by --seed.")] = False,
    activation: Annotated[
        bool, _flag("--activation", "Score the rise from frame to frame.")
    ] = False,
    align: Annotated[bool, _flag("--align", "Take each output's delay out first.")] = False,
    embed: Annotated[
        str | None, _flag("--embed", "Add FAD and KAD over f(samples, sample_rate).", "FILE.py:f")
    ] = None,
    timeout: Annotated[
        float | None,
        _flag("--timeout", "Seconds to embed a file.  [default: 60, plus twice its length]", "S"),
    ] = None,
    load_timeout: Annotated[
        float | None, _flag("--load-timeout", "Seconds to load --embed.  [default: 600]", "S")
    ] = None,
    sets: Annotated[bool, _flag("--sets", "Pair nothing: only FAD and KAD, of all files.")] = False,
    legacy: Annotated[bool, _flag("--legacy", "Use nas-eval's trackers, faults and all.")] = False,
    maxlen: Annotated[
        int | None, _flag("--maxlen", "Keep N samples of each file, after resampling.", "N")
    ] = None,
    channel: Annotated[
        str | None,
        _flag("--channel", "first, mix or each.  [default: first; distance: each]", "WHICH"),
    ] = None,
    matrix: Annotated[
        str | None,
        _flag("--matrix", "Compare REFERENCES/A with each RECONSTRUCTIONS/*B*/A.", "A-B"),
    ] = None,
    against_self: Annotated[
        bool, _flag("--self", "Score the references against themselves too.")
    ] = False,
    allow_short: Annotated[
        bool, _flag("--allow-short", "Score the overlap when an output is much too short.")
    ] = False,
    skip_unpaired: Annotated[
        bool, _flag("--skip-unpaired", "Go on when a reference has no reconstruction.")
    ] = False,
    recursive: Annotated[bool, _flag("--recursive", "Take in a set's subfolders too.")] = False,
    cache: Annotated[
        bool, _flag("--cache", "Keep features, and reuse them for the same audio.")
    ] = False,
    output: Annotated[
        Path | None,
        _flag("--output -o", "Write the results as JSON, in nas-eval's layout.", "FILE"),
    ] = None,
    save: Annotated[Path | None, _flag("--save", "Write the matrix as .npy.", "FILE")] = None,
    plot: Annotated[
        Path | None, _flag("--plot", "Draw the matrix as PNG, SVG or PDF.", "FILE")
    ] = None,
    jobs: JobsOption = None,
    seed: SeedOption = 0,
    run_format: FormatOption = RunFormat.TEXT,
    report: ReportOption = None,
    figures: FiguresOption = None,
) -> None:
    kind, warner = context.command.name or "", _Warner()
    _check_flags(kind, context.params, warner)
    options = Comparing(
        sample_rate=sample_rate,
        maxlen=maxlen,
        channel=channel and channel.lower(),
        matrix=matrix,
        against_self=against_self,
        legacy=legacy,
        cache=cache,
        skip_unpaired=skip_unpaired,
        allow_short=allow_short,
        recursive=recursive,
        jobs=jobs,
        seed=seed,
    )
    compare = {
        "pitch": partial(
            compare_pitch,
            tracker=(pitch or "crepe").lower(),
            device=(device or "cpu").lower(),
            weights=weights,
            dither=dither,
        ),
        "loudness": partial(compare_loudness, activation=activation),
        "timbre": partial(compare_timbre),
        "distance": partial(
            compare_distance,
            align=align,
            embed=embed,
            sets=sets,
            timeout=timeout,
            load_timeout=load_timeout,
        ),
    }[kind]
    files: list[tuple[Path, outputs.Kind, Callable[[Run], bytes]]] = []
    if output := results_path(output, kind, matrix, legacy=legacy):
        files.append((output, outputs.RESULTS, results_json))
    if save:
        files.append((matrix_path(save), outputs.MATRIX, matrix_npy))
    if plot:
        plot = plot if plot.suffix or plot.is_dir() else plot.with_suffix(".png")
        image_format = plot.suffix[1:].lower()
        if image_format not in _IMAGE_FORMATS and not plot.is_dir():
            raise EarbenchError(f"--plot {plot}: end the name with .png, .svg, .pdf or .jpg.")
        files.append((plot, outputs.PLOT, partial(mmd_image, image_format=image_format)))
    require_writable(
        report,
        others=[(path, file_kind) for path, file_kind, _ in files],
        folders=[figures],
        inputs=[references, *reconstructions],
    )

    with progress_bar("Files") as progress:
        run = compare(
            references,
            reconstructions,
            options,
            warn=warner,
            progress=progress,
            command=command_line(),
        )
    for path, file_kind, content in files:
        outputs.write(path, content(run), file_kind)
    if (hidden := warner.count - _MOST_WARNINGS) > 0:
        print(f"... and {hidden:,} more warnings, which the run keeps.", file=sys.stderr)
    is_text = run_format == RunFormat.TEXT
    with suppress(BrokenPipeError):
        print(render_text(run) if is_text else render(run, run_format.value).decode(), end="")
        for path, _, _ in files:
            print(f"Wrote {path}", file=sys.stdout if is_text else sys.stderr)
        sys.stdout.flush()
    write_outputs(run, [(report, "html")] if report else [], figures, quietly=not is_text)


def _check_flags(kind: str, given: dict[str, Any], warn: _Warner) -> None:
    for name, users in _USED_BY.items():
        if given[name] and kind not in users:
            problem = f"--{name.replace('_', '-')} is for `earbench {users[0]}`, not {kind}."
            if name not in _TOLERATED:
                raise EarbenchError(f"{problem} See `earbench {kind} --help`.")
            warn(f"{problem} It does nothing here.")


for _name, _text in _HELP.items():
    app.command(_name, cls=_Command, help=_text)(_compare)
