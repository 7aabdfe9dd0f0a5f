"""Comparisons of each reconstruction with its own reference: pitch and loudness."""

from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from earbench.commands.shared.options import StrPath, takes_options
from earbench.commands.synthesis.folder_run import FolderOptions, FolderRun
from earbench.commands.synthesis.folders import Warn
from earbench.commands.synthesis.scoring import pair_folders, score_pairs
from earbench.errors import EarbenchError, suggest
from earbench.runs import Run
from earbench.synth import features

_DEVICES = ("cpu", "cuda")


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
    paired = pair_folders(work, ["pitch"])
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
    score_pairs(work, paired, ["pitch"])
    return work.finish()


@takes_options(LoudnessOptions)
def compare_loudness(given: LoudnessOptions) -> Run:
    """Compare the loudness of files paired by name, and return the saved run.

    >>> compare_loudness("references", "outputs").measurements[0].value
    1.0
    """
    work, activation = FolderRun("loudness", given), given.activation
    family, analysis = "activation" if activation else "loudness", work.analysis
    paired = pair_folders(work, [family])
    work.settings["activation"] = activation
    work.run.subject += " (activation)" if activation else ""
    work.prepare(lambda x: (features.loudness_track(x, analysis), features.lufs(x, analysis)))
    score_pairs(work, paired, [family])
    return work.finish()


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
