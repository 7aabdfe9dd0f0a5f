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
_HELP = {
    "pitch": "Compare the pitch of reconstructions and references, paired by name.",
    "loudness": "Compare the loudness of reconstructions and references, paired by name.",
    "timbre": "Compare the timbre of two sets of recordings, by squared MMD of their MFCCs.",
    "distance": "Measure SI-SDR, spectral distances or other --measures of pairs. With "
    "--embed, or saved embeddings (.npy, .npz) in place of audio, measure FAD and KAD.",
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
        "--sr --sample-rate N", "Evaluate at this rate.  [default: that of the files]"
    ),
    legacy=option("--legacy", "Use nas-eval's trackers, faults and all."),
    maxlen=option("--maxlen N", "Keep N samples of each file, after resampling."),
    channel=option(
        "--channel WHICH", "first, mix or each.  [default: each; timbre: first]", parser=str.lower
    ),
    matrix=option("--matrix A-B", "Compare REFERENCES/A with each RECONSTRUCTIONS/*B*/A."),
    against_self=option("--self", "Score the references against themselves too."),
    allow_short=option("--allow-short", "Score the overlap when an output is much too short."),
    skip_unpaired=option("--skip-unpaired", "Go on when a reference has no reconstruction."),
    recursive=option("--recursive", "Take in a set's subfolders too."),
    cache=option("--cache", "Keep features, and reuse them for the same audio."),
    jobs=JOBS,
    seed=SEED,
    require=REQUIRE,
)
@keyword_flags(
    compare_pitch,
    tracker=option("--pitch TRACKER", "crepe, pyin or swift.", parser=str.lower),
    device=option("--device DEVICE", "Where CREPE runs: cpu or cuda.", parser=str.lower),
    weights=option("--weights FILE", "The torchcrepe wheel or its full.pth, if offline."),
    dither=option("--dither", "Add torchcrepe's noise, drawn by --seed."),
)
@keyword_flags(
    compare_loudness, activation=option("--activation", "Score the rise from frame to frame.")
)
@keyword_flags(
    compare_distance,
    measures=option(
        "--measures --measure A,B",
        "distance, signal, loudness, stoi, estoi, dnsmos, mcd, pesq or FILE.py:function.  "
        "[default: distance]",
    ),
    inputs=option("--inputs FOLDER", "What the tools were given, for the improvement on that."),
    align=option("--align/--no-align", "Take each output's delay out first."),
    sets=option("--sets", "Pair nothing: only FAD and KAD, of all files."),
    timeout=option(
        "--timeout S", "Seconds for your code on a file.  [default: 60, plus twice its length]"
    ),
    load_timeout=option("--load-timeout S", "Seconds to load your code.  [default: 600]"),
)
def _compare(
    context: typer.Context,
    references: Annotated[Path, typer.Argument(metavar="REFERENCES", help="A folder, or a file.")],
    reconstructions: Annotated[
        list[Path], typer.Argument(metavar="RECONSTRUCTIONS...", help="What each synthesizer made.")
    ],
    *,
    embed: Annotated[
        str | None,
        option("--embed MODEL", "Add FAD and KAD: whisper-tiny, a model's folder, FILE.py:f."),
    ] = None,
    output: Annotated[
        Path | None, option("--output -o FILE", "Write the results as JSON, in nas-eval's layout.")
    ] = None,
    save: Annotated[Path | None, option("--save FILE", "Write the matrix as .npy.")] = None,
    plot: Annotated[
        Path | None, option("--plot FILE", "Draw the matrix as PNG, SVG or PDF.")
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
    if plot := plot and nas_eval.plot_path(plot):
        files.append(
            (plot, nas_eval.PLOT, partial(mmd_image, image_format=plot.suffix[1:].lower()))
        )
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
