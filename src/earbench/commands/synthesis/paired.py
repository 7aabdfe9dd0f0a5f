"""Comparisons of each reconstruction with its own reference: pitch and loudness."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from earbench.commands.shared.options import StrPath, takes_options
from earbench.commands.synthesis.folder_run import FolderOptions, FolderRun
from earbench.commands.synthesis.folders import Side, Warn, list_recordings, require_pairs
from earbench.core.details.synthesis import Folder
from earbench.errors import EarbenchError, some, suggest
from earbench.runs import Run
from earbench.synth import features
from earbench.synth.measures.catalogue import measures_of
from earbench.synth.nas_eval.keys import with_short_names
from earbench.synth.pairs import measure_pair, pair_warnings
from earbench.synth.sound import Sound
from earbench.tasks.audio.judging import is_too_short, rules_of, summarise_pairs

_DEVICES = ("cpu", "cuda")

# For each folder, the paths of a reference and of its output by the name of the reference.
PairedFiles = Mapping[Side, Mapping[str, tuple[Path, Path]]]


@dataclass(frozen=True, kw_only=True)
class PitchOptions(FolderOptions):
    """The arguments of `compare_pitch`.

    Attributes:
        tracker: "crepe", "pyin" or "swift".
        device: Where CREPE runs: "cpu" or "cuda".
        weights: The torchcrepe wheel or its `full.pth`, if there is no network.
        dither: Add torchcrepe's noise to CREPE's tracks.
    """

    tracker: str = "crepe"
    device: str = "cpu"
    weights: StrPath | None = None
    dither: bool = False


@dataclass(frozen=True, kw_only=True)
class LoudnessOptions(FolderOptions):
    """The arguments of `compare_loudness`.

    Attributes:
        activation: Score the rise in level from frame to frame.
    """

    activation: bool = False


@takes_options(PitchOptions)
def compare_pitch(given: PitchOptions) -> Run:
    """Compare the pitch of files paired by name, and return the saved run.

    >>> compare_pitch("references", "outputs", tracker="pyin").measurements[0].value
    1.0
    """
    tracker, device, weights, dither = given.tracker, given.device, given.weights, given.dither
    features.require_tracker(tracker)
    if device not in _DEVICES:
        raise EarbenchError(f"--device {device}: {suggest(device, _DEVICES)}")
    work = FolderRun("pitch", given)
    paired = pair_folders(work, "pitch")
    work.analysis = replace(work.analysis, tracker=tracker)
    if tracker == "crepe":
        device, seed = _usable_device(device, work.warn), work.options.seed if dither else None
        path = Path(weights).absolute() if weights else None
        work.analysis = replace(work.analysis, device=device, weights=path, dither=seed)
        work.settings |= {"device": device, "weights": path and str(path), "dither": seed}
    elif device != "cpu" or weights or dither:
        work.warn(f"--device, --weights and --dither are for CREPE, and do nothing to {tracker}.")
    work.settings |= {"pitch": tracker, "tracker": features.tracker_definition(work.analysis)}
    # Runs of one subject form a history, in which trackers should not be mixed.
    work.run.subject += f" ({tracker}, legacy)" if work.options.legacy else f" ({tracker})"
    work.prepare(lambda sound: features.pitch_track(sound, work.analysis))
    score_pairs(work, paired, "pitch")
    return work.finish()


@takes_options(LoudnessOptions)
def compare_loudness(given: LoudnessOptions) -> Run:
    """Compare the loudness of files paired by name, and return the saved run.

    >>> compare_loudness("references", "outputs").measurements[0].value
    1.0
    """
    work, activation = FolderRun("loudness", given), given.activation
    family, analysis = "activation" if activation else "loudness", work.analysis
    paired = pair_folders(work, family)
    work.settings["activation"] = activation
    work.run.subject += " (activation)" if activation else ""
    work.prepare(lambda x: (features.loudness_track(x, analysis), features.lufs(x, analysis)))
    score_pairs(work, paired, family)
    return work.finish()


def pair_folders(work: FolderRun, family: str) -> PairedFiles:
    """Pair and check the files, and name whatever is amiss before anything is computed."""
    reference, skip = work.reference, work.options.skip_unpaired
    references, paired = list_recordings(reference.path, work.folders), {}
    for side in work.outputs:
        outputs = list_recordings(side.path, work.folders)
        paired[side] = require_pairs(references, outputs, (reference, side), work.warn, skip=skip)
    scored = {name: path for pairs in paired.values() for name, (path, _) in pairs.items()}
    scored = dict(sorted(scored.items()))
    own = {name: (path, path) for name, path in scored.items()}
    paired = {side: paired.get(side, own) for side in work.subjects}
    work.check_files(path for files in paired.values() for pair in files.values() for path in pair)
    work.record_references(scored)
    for side, files in paired.items():
        jobs = _sound_pairs(work, files)
        if not work.options.allow_short:
            _require_whole_outputs(side, jobs)
        said = work.map(lambda job: pair_warnings(job[1], job[2], [family]), jobs, shown=False)
        work.warn_of_files(side, zip((job[0] for job in jobs), said, strict=True))
    return paired


def _require_whole_outputs(side: Side, pairs: Sequence[tuple[str, Sound, Sound]]) -> None:
    short: dict[str, str] = {}
    for name, reference, output in pairs:
        wanted_s, given_s = (sound.length / sound.sample_rate for sound in (reference, output))
        if is_too_short(wanted_s - given_s, wanted_s):
            short[name] = f"{name} ({given_s:.3g} s of {wanted_s:.3g} s)"
    if short:
        raise EarbenchError(
            f"{side.path}: some outputs are much shorter than their references: "
            f"{some(short.values())}. Render them whole, or add --allow-short to score only the "
            "overlap."
        )


def score_pairs(work: FolderRun, paired: PairedFiles, family: str) -> None:
    """Add each folder's figures to the run."""

    def measure(job: tuple[str, Sound, Sound]) -> tuple[str, dict[str, Any]]:
        name, x, y = job
        result = measure_pair(x, y, [family], work.analysis)
        if work.channel == "each" and len(x.recording.peaks + y.recording.peaks) > 2:
            result["channel"] = max(x.channel or 0, y.channel or 0) + 1
        return name, result

    measures = [with_short_names(each) for each in measures_of([family])]
    shown = {x.name: x.title for y in measures for x in y.metrics if x.is_headline or x.has_column}
    work.rules |= rules_of([family], work.analysis)
    for side, files in paired.items():
        pairs, where = work.map(measure, _sound_pairs(work, files)), {"tool": side.name}
        work.warn_of_files(side, ((name, result["warnings"]) for name, result in pairs))
        work.run.add(
            summarise_pairs(pairs, measures, where, seed=work.options.seed, headings=shown)
        )
        work.run.add([Folder(work.subjects[side], list(files)).at(where)])


def _sound_pairs(
    work: FolderRun, files: Mapping[str, tuple[Path, Path]]
) -> list[tuple[str, Sound, Sound]]:
    """Pair channels too. One channel meets each of the other side's."""
    jobs = []
    for name, paths in files.items():
        x, y = (work.sounds[path] for path in paths)
        if len(x) != len(y) and 1 not in (len(x), len(y)):
            raise EarbenchError(
                f"{paths[0]} has {len(x)} channels and {paths[1]} has {len(y)}, so they cannot be "
                "compared one by one. Use --channel mix or first."
            )
        jobs += [(name, x[at % len(x)], y[at % len(y)]) for at in range(max(len(x), len(y)))]
    return jobs


def _usable_device(device: str, warn: Warn) -> str:
    if device == "cpu":
        return device
    cause = 'PyTorch is not installed (in the earbench checkout, run: pip install ".[torch]")'
    if find_spec("torch"):
        import torch

        if torch.cuda.is_available():
            return device
        cause = "PyTorch finds no CUDA device"
    warn(f"--device cuda: {cause}, so CREPE runs on the CPU.")
    return "cpu"
