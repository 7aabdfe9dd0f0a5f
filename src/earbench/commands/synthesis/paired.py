"""Comparisons of each reconstruction with its own reference: pitch and loudness."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from earbench.commands.synthesis.folders import Side, Warn, list_recordings, require_pairs
from earbench.commands.synthesis.intake import Comparing, Intake, Place, Progress
from earbench.core.measurements import Detail
from earbench.errors import EarbenchError, some, suggest
from earbench.runs import Run
from earbench.synth import features
from earbench.synth.lengths import allowed_shortfall_s
from earbench.synth.pairs import measure_pair, pair_warnings
from earbench.synth.pooling import pool_pairs
from earbench.synth.sound import Sound

_DEVICES = ("cpu", "cuda")
# What a table of synthesizers shows, in Markdown and at the top of the report.
_COLUMNS = {
    "raw_pitch_accuracy": "pitch accuracy", "pitch_error_cents": "pitch error (cents)",
    "voicing_recall": "voicing recall", "voicing_false_alarm": "voicing false alarm",
    "loudness_accuracy": "loudness accuracy", "loudness_error_db": "loudness error (dB)",
    "activation_accuracy": "activation accuracy", "activation_error_db": "activation error (dB)",
    "stft_distance": "STFT distance", "mel_distance": "mel distance", "si_sdr_db": "SI-SDR (dB)",
    "lufs_difference": "LUFS difference", "fad": "FAD", "kad": "KAD",
}  # fmt: skip
_SUMMARY = {
    "columns": [[heading, metric, None] for metric, heading in _COLUMNS.items()],
    "notes": ["Intervals are 95%, by recording."],
}


@dataclass(frozen=True)
class _Contest:
    """The references against one folder: what results call that, and its files by name."""

    side: Side
    # nas-eval's name for the comparison, made unique.
    key: str
    pairs: Mapping[str, tuple[Path, Path]]


def compare_pitch(
    references: Place,
    reconstructions: Place | Sequence[Place],
    options: Comparing | None = None,
    *,
    tracker: str = "crepe",
    device: str = "cpu",
    weights: Place | None = None,
    dither: bool = False,
    warn: Warn | None = None,
    progress: Progress | None = None,
    command: Sequence[str] = (),
) -> Run:
    """Compare the pitch of files paired by name, and return the saved run.

    `tracker` is "crepe", "pyin" or "swift". `device`, `weights` and `dither` are CREPE's.
    `warn` hears of warnings as they arise, most before any computing.
    """
    features.require_tracker(tracker)
    if device not in _DEVICES:
        raise EarbenchError(f"--device {device}: {suggest(device, _DEVICES)}")
    intake = Intake("pitch", references, reconstructions, options, warn, progress, command)
    contests = admit_pairs(intake, "pitch")
    if tracker == "crepe":
        intake.configure(
            device=_usable_device(device, intake.warn),
            weights=Path(weights).absolute() if weights else None,
            dither=intake.options.seed if dither else None,
        )
    elif device != "cpu" or weights or dither:
        intake.warn(f"--device, --weights and --dither are for CREPE, and do nothing to {tracker}.")
    definition = features.tracker_definition(tracker, intake.analysis)
    intake.run.settings |= {"pitch": tracker, "tracker": definition}
    # Runs of one subject form a history, in which trackers should not be mixed.
    intake.run.subject += f" ({tracker}{', legacy' * intake.options.legacy})"
    intake.prepare(lambda sound: features.pitch_track(sound, tracker, intake.analysis))
    score_pairs(intake, contests, "pitch", tracker)
    return intake.finish()


def compare_loudness(
    references: Place,
    reconstructions: Place | Sequence[Place],
    options: Comparing | None = None,
    *,
    activation: bool = False,
    warn: Warn | None = None,
    progress: Progress | None = None,
    command: Sequence[str] = (),
) -> Run:
    """Compare the loudness of files paired by name, or its rises, and return the saved run."""
    intake = Intake("loudness", references, reconstructions, options, warn, progress, command)
    contests = admit_pairs(intake, "loudness")
    intake.configure(activation=activation)
    intake.run.subject += " (activation)" * activation
    analysis = intake.analysis
    intake.prepare(lambda x: (features.loudness_track(x, analysis), features.lufs(x, analysis)))
    score_pairs(intake, contests, "loudness")
    return intake.finish()


def contenders(intake: Intake) -> list[tuple[Side, str]]:
    """Return each folder that meets the references, with nas-eval's key for that."""
    reference = intake.reference
    parents = [side.path.parent.name for side in intake.outputs]
    names = parents if len(set(parents)) == len(parents) else [x.name for x in intake.outputs]
    keyed = [(x, f"{reference.name}->{y}") for x, y in zip(intake.outputs, names, strict=True)]
    if not intake.options.against_self:
        return keyed
    name, key = "self", f"{reference.name}->{reference.path.parent.name}"
    if any(side.name == name for side in intake.outputs):
        name = f"{reference.name} (self)"
    if any(key == taken for _, taken in keyed):
        key = f"{reference.name}->{reference.name} (self)"
    return [(Side(name, reference.path), key), *keyed]


def admit_pairs(intake: Intake, family: str) -> list[_Contest]:
    """Pair and check the files, and name whatever is amiss before anything is computed."""
    reference, skip = intake.reference, intake.options.skip_unpaired
    references = list_recordings(reference.path, intake.folders)
    paired = {
        side: require_pairs(
            references,
            list_recordings(side.path, intake.folders),
            (reference, side),
            intake.warn,
            skip=skip,
        )
        for side in intake.outputs
    }
    scored = {name: path for pairs in paired.values() for name, (path, _) in pairs.items()}
    scored = dict(sorted(scored.items()))
    own = {name: (path, path) for name, path in scored.items()}
    contests = [_Contest(side, key, paired.get(side, own)) for side, key in contenders(intake)]
    intake.admit(path for one in contests for pair in one.pairs.values() for path in pair)
    intake.note_data(scored)
    for contest in contests:
        jobs = _sound_pairs(intake, contest)
        if not intake.options.allow_short:
            _require_whole_outputs(contest.side, jobs)
        said = intake.map(lambda job: pair_warnings(job[1], job[2], [family]), jobs, shown=False)
        intake.warn_of_files(contest.side, zip((job[0] for job in jobs), said, strict=True))
    return contests


def _require_whole_outputs(side: Side, pairs: Sequence[tuple[str, Sound, Sound]]) -> None:
    """Only the overlap is measured, so an output that stops early could score perfectly."""
    short: dict[str, str] = {}
    for name, reference, output in pairs:
        wanted_s, given_s = (sound.length / sound.sample_rate for sound in (reference, output))
        if wanted_s - given_s > allowed_shortfall_s(wanted_s):
            short[name] = f"{name} ({given_s:.3g} s of {wanted_s:.3g} s)"
    if short:
        raise EarbenchError(
            f"{side.path}: some outputs are much shorter than their references: "
            f"{some(short.values())}. Render them whole, or add --allow-short to score only the "
            "overlap."
        )


def score_pairs(intake: Intake, contests: list[_Contest], family: str, tracker: str = "") -> None:
    """Add each contest's figures to the run."""

    def measure(job: tuple[str, Sound, Sound]) -> tuple[str, dict[str, Any]]:
        name, x, y = job
        components = measure_pair(x, y, families=[family], pitch=tracker, analysis=intake.analysis)
        if intake.channel == "each" and len(x.recording.peaks + y.recording.peaks) > 2:
            components["channel"] = max(x.channel or 0, y.channel or 0) + 1
        return name, components

    for contest in contests:
        measured = intake.map(measure, _sound_pairs(intake, contest))
        intake.warn_of_files(contest.side, ((name, one["warnings"]) for name, one in measured))
        where = {"tool": contest.side.name}
        measurements, details = pool_pairs(
            measured, where=where, seed=intake.options.seed, nas_eval_names=True
        )
        intake.run.measurements += measurements
        listing = {"key": contest.key, "files": list(contest.pairs)}
        intake.run.details += [
            *details,
            Detail("folder", where, listing),
            Detail("summary", where, _SUMMARY),
        ]


def _sound_pairs(intake: Intake, contest: _Contest) -> list[tuple[str, Sound, Sound]]:
    """Pair channels too. One channel meets each of the other side's."""
    jobs = []
    for name, paths in contest.pairs.items():
        x, y = (intake.sounds[path] for path in paths)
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
