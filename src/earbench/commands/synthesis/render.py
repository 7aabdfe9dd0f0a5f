"""`earbench render`: a synthesizer's reconstruction of each recording in a folder."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from operator import attrgetter
from pathlib import Path

import numpy as np

from earbench.audio import AUDIO_SUFFIXES, Audio, Samples, measure_audio, read_audio
from earbench.commands.shared.options import takes_options
from earbench.commands.synthesis.folders import list_recordings
from earbench.commands.synthesis.models import ModelOptions
from earbench.conditions import write_audio
from earbench.errors import AudioError, EarbenchError, ExitCode, ToolError, some
from earbench.runs.store import usable_home
from earbench.support.cache import Cache, data_digest, file_digest
from earbench.synth.models.synthesizer import (
    Model,
    differ,
    render_samples,
    require_block_size,
    require_room,
)
from earbench.tools.python.hosting import CannotLoadError, Host


@dataclass
class Rendering:
    """What was written, and why each other recording was not."""

    written: list[Path] = field(default_factory=list)
    seconds: float = 0.0
    errors: list[EarbenchError] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def exit_code(self) -> ExitCode:
        """The highest code that any recording earns."""
        return max((error.exit_code for error in self.errors), default=ExitCode.OK)


@dataclass(frozen=True)
class RenderOptions(ModelOptions):
    """The arguments of `render_folder`.

    Attributes:
        inputs: A recording, or a folder of them.
        outputs: The folder to write to.
        whole: Pad to `block_size`, but feed each recording in one call.
        overwrite: Replace files in `outputs` that an earlier rendering did not write.
    """

    inputs: Path
    outputs: Path
    _: KW_ONLY
    whole: bool = False
    overwrite: bool = False


@takes_options(RenderOptions)
def render_folder(options: RenderOptions) -> Rendering:
    """Run a model over a recording or a folder of them, writing float WAV files of the same names.

    The rate is the model's own, else `sample_rate`, else each recording's. A model that crashes or
    hangs is an error of that recording, and is loaded again.

    >>> len(render_folder("model.py:delay", "references", "rendered").written)
    2
    """
    outputs, overwrite = options.outputs, options.overwrite
    require_block_size(options.block_size)
    if options.whole and not options.block_size:
        raise EarbenchError("--whole pads to a block size, so it needs --block-size.")
    sources = _sources_by_target(Path(options.inputs), Path(outputs))
    ours = Cache(usable_home() / "rendered")
    existing = [path for path in sources if path.exists()]
    earlier = {path for path in existing if ours.get(_key(path))}
    foreign = [path for path in existing if path not in earlier]
    if foreign and not overwrite:
        raise EarbenchError(
            f"{outputs}: it holds files that were not rendered from here, and would be lost: "
            f"{some([path.name for path in foreign])}. Choose another folder, or add --overwrite."
        )
    with options.hosted() as host:
        rate = host.apply(partial(Model.rate, asked=options.sample_rate))
        rendering = Rendering(warnings=list(host.apply(attrgetter("warnings"))))
        flawed: dict[str, list[str]] = {}
        # After a failure or an interruption, another model's output would be scored as this one's.
        for path in earlier:
            path.unlink()
        for done, (target, source) in enumerate(sources.items(), 1):
            try:
                given, audio, flaws = _reconstruct(source, rate, host, options)
            except (AudioError, ToolError) as error:
                rendering.errors.append(error)
            else:
                if not rendering.written:
                    rendering.warnings += [
                        f"{options.shown}: {x}" for x in _state_warnings(given, host, options)
                    ]
                write_audio(audio, target, bits=32, overwrite=overwrite)
                ours.put(_key(target), True)
                rendering.written.append(target)
                rendering.seconds += audio.duration
                for flaw in flaws:
                    flawed.setdefault(flaw, []).append(str(source))
            if options.progress:
                options.progress(done, len(sources))
    rendering.warnings += [f"{some(names)}: {flaw}" for flaw, names in flawed.items()]
    return rendering


def _sources_by_target(inputs: Path, outputs: Path) -> dict[Path, Path]:
    if not inputs.exists():
        raise EarbenchError(f"{inputs}: there is no such folder or recording.")
    if outputs.is_file() or (outputs.suffix.lower() in AUDIO_SUFFIXES and not outputs.is_dir()):
        raise EarbenchError(f"{outputs}: the reconstructions go in a folder. Give a folder's name.")
    root = inputs if inputs.is_dir() else inputs.parent
    if root.resolve() == outputs.resolve():
        raise EarbenchError(f"{outputs}: this is the folder of the recordings. Choose another.")
    found = list_recordings(inputs, [outputs]).values()
    sources: dict[Path, Path] = {}
    originals = {path.resolve() for path in found}
    for source in found:
        name = source.relative_to(root)
        target = outputs / (name if name.suffix.lower() == ".wav" else name.with_suffix(".wav"))
        if sources.setdefault(target, source) != source:
            raise EarbenchError(
                f"{sources[target]} and {source} would both become {target}. Rename one of them."
            )
        if target.resolve() in originals or target.is_dir():
            raise EarbenchError(f"{target}: this is a recording or a folder. Render to elsewhere.")
    return sources


def _key(path: Path) -> str:
    return data_digest(bytes(path.resolve()), file_digest(path))


def _render(audio: Audio, host: Host[Model], options: RenderOptions) -> Samples:
    call = partial(
        render_samples,
        samples=audio.samples,
        sample_rate=audio.sample_rate,
        block_size=options.block_size,
        seed=options.seed,
        whole=options.whole,
    )
    return host.apply(call, audio.duration)


def _reconstruct(
    source: Path, rate: int | None, host: Host[Model], options: RenderOptions
) -> tuple[Audio, Audio, list[str]]:
    """Return a recording, its reconstruction, and what the user should know about them."""
    info = measure_audio(source)
    require_room(source, info.duration, rate or info.sample_rate)
    is_mixed = not host.apply(attrgetter("takes_channels"))
    given = read_audio(source, sample_rate=rate, mono=is_mixed)
    if not len(given.samples) or not np.isfinite(given.samples).all():
        raise AudioError(f"{source}: the recording holds NaN or infinite samples, or none at all.")
    try:
        made = _render(given, host, options)
    except CannotLoadError:
        raise
    except ToolError as error:
        raise ToolError(f"{source}: {error}") from error
    flaws = {
        "the file is damaged or cut short, and was read as far as it goes.": bool(info.flaw),
        "the channels were mixed to mono for the model.": is_mixed and info.channels > 1,
        "the output is silent.": bool(given.samples.any() and not made.any()),
        "the output is not as long as the input. If the model changes the sample rate, resample "
        "in its wrapper.": len(made) != len(given.samples),
    }
    return given, Audio(made, given.sample_rate), [flaw for flaw, holds in flaws.items() if holds]


def _state_warnings(audio: Audio, host: Host[Model], options: RenderOptions) -> Iterator[str]:
    """Render half a second again, in ways that should change nothing."""
    rate = audio.sample_rate
    start = max(0, len(audio.samples) - rate // 2) // 2
    render = partial(_render, Audio(audio.samples[start : start + rate // 2], rate), host)
    # A model may take only whole recordings, or only single blocks.
    with suppress(ToolError):
        first = render(options)
        is_in_blocks = bool(options.block_size) and not options.whole
        is_chopped = is_in_blocks and host.apply(attrgetter("keeps_state")) is False
        if differ(first, render(options)):
            yield (
                "it gave two different outputs with one seed. Either its reset() leaves state, or "
                "it has a random generator of its own."
            )
        elif is_chopped and differ(first, render(replace(options, whole=True))):
            yield (
                "it keeps no state between blocks, and sounds different without them. If it is "
                "not a streaming model, add --whole."
            )
