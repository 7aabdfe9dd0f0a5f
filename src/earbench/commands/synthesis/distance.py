"""Spectral distances, SI-SDR and LUFS of pairs, and FAD and KAD between sets of embeddings."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from earbench.commands.synthesis.embedding import (
    Embed,
    embed_files,
    holds_embeddings,
    hosted_embed,
    read_embeddings,
    require_embeddable,
)
from earbench.commands.synthesis.folders import Side, Warn, list_recordings, list_set, pair_files
from earbench.commands.synthesis.intake import Comparing, Intake, Place, Progress
from earbench.commands.synthesis.paired import admit_pairs, contenders, score_pairs
from earbench.commands.synthesis.set_pairs import pair_sets
from earbench.core.events import Floats
from earbench.core.measurements import Detail, Measurement
from earbench.errors import EarbenchError
from earbench.runs import Run
from earbench.synth.pairs import sound_warnings
from earbench.synth.sets.embeddings import frechet_audio_distance, kernel_audio_distance
from earbench.synth.sets.mmd import require_few_enough
from earbench.tools.supervision import Allowance


def compare_distance(
    references: Place,
    reconstructions: Place | Sequence[Place],
    options: Comparing | None = None,
    *,
    align: bool = False,
    embed: Embed | str | None = None,
    sets: bool = False,
    timeout: float | None = None,
    load_timeout: float | None = None,
    warn: Warn | None = None,
    progress: Progress | None = None,
    command: Sequence[str] = (),
) -> Run:
    """Measure the distances of files paired by name, and return the saved run.

    `embed(samples, sample_rate)`, or `"file.py:function"`, adds FAD and KAD. Those two are all
    that is measured with `sets`, if no names pair, or if the paths hold saved embeddings. A
    function that is named runs in a child process, with `load_timeout` seconds to load and
    `timeout` for each recording.
    """
    intake = Intake("distance", references, reconstructions, options, warn, progress, command)
    saved = [holds_embeddings(folder, intake.folders) for folder in intake.folders]
    if any(saved):
        if embed or not all(saved):
            raise EarbenchError(
                f"{intake.folders[saved.index(True)]} holds embeddings. Give saved embeddings on "
                "both sides, or audio on both sides with --embed."
            )
        _score_sets(intake, {x: read_embeddings(x, intake.folders) for x in intake.folders})
        return intake.finish()
    if sets and not embed:
        raise EarbenchError("--sets measures FAD and KAD, which need --embed file.py:function.")
    if not embed:
        _score_pairs(intake, align, embeds=False)
        return intake.finish()
    with hosted_embed(embed, Allowance(timeout, load_timeout_s=load_timeout)) as host:
        if not sets and not _any_names_pair(intake.folders):
            intake.warn("No names pair, so only the distances between the sets are measured.")
            sets = True
        files = _admit_sets(intake) if sets else _score_pairs(intake, align, embeds=True)
        embeddings = {folder: embed_files(host, files[folder], intake) for folder in files}
    name = embed if isinstance(embed, str) else getattr(embed, "__name__", repr(embed))
    intake.run.settings["embed"] = name
    _score_sets(intake, embeddings)
    return intake.finish()


def _score_pairs(intake: Intake, align: bool, *, embeds: bool) -> dict[Path, dict[str, Path]]:
    """Measure the pairs, and return each folder's files that are in one."""
    contests = admit_pairs(intake, "distance")
    intake.configure(align=align)
    if embeds:
        require_embeddable(intake)
    score_pairs(intake, contests, "distance")
    files = {one.side.path: {x: y[1] for x, y in one.pairs.items()} for one in contests}
    files[intake.reference.path] = {x: y[0] for one in contests for x, y in one.pairs.items()}
    return files


def _any_names_pair(folders: list[Path]) -> bool:
    references, *outputs = (list_recordings(folder, folders) for folder in folders)
    are_files = not any(folder.is_dir() for folder in folders)
    return are_files or any(pair_files(references, files) for files in outputs)


def _admit_sets(intake: Intake) -> dict[Path, dict[str, Path]]:
    folders, recursive = intake.folders, intake.options.recursive
    files = {x: list_set(x, folders, intake.warn, recursive=recursive) for x in folders}
    intake.admit(path for listed in files.values() for path in listed.values())
    require_embeddable(intake)
    intake.note_data(files[intake.reference.path])
    for side in (intake.reference, *intake.outputs):
        role = "reference" if side is intake.reference else "output"
        sounds = ((name, x) for name, path in files[side.path].items() for x in intake.sounds[path])
        intake.warn_of_files(side, ((name, sound_warnings(x, role, ())) for name, x in sounds))
    return files


def _score_sets(intake: Intake, sets: Mapping[Path, Mapping[str, Floats]]) -> None:
    _check_sizes(intake, sets)
    references, seed = sets[intake.reference.path], intake.options.seed

    def measure(side: Side) -> tuple[list[Measurement], list[Detail]]:
        pair = pair_sets(references, sets[side.path])
        x, y, paired = pair.reference, pair.output, pair.paired
        estimates = {
            "fad": frechet_audio_distance(x, y, seed=seed, paired=paired),
            "kad": kernel_audio_distance(x, y, bandwidth_of=x, paired=paired),
            "kad_output_bandwidth": kernel_audio_distance(x, y, bandwidth_of=y, paired=paired),
        }
        where = {"tool": side.name}
        found = [
            Measurement(metric, estimate.value, None, "lower", estimate.interval, where)
            for metric, estimate in estimates.items()
        ]
        found.append(Measurement("embeddings", sum(map(len, y)), where=where))
        return found, [pair.detail(k, v, where, seed=seed) for k, v in estimates.items()]

    keyed = contenders(intake)
    listed = {detail.where["tool"] for detail in intake.run.details if detail.kind == "folder"}
    measured = intake.map(measure, [side for side, _ in keyed])
    for (side, key), (found, details) in zip(keyed, measured, strict=True):
        intake.run.measurements += found
        intake.run.details += details
        if any(measurement.value is None for measurement in found):
            intake.warn(
                f"{side.name}: most embeddings of a set are identical, so a KAD is undefined."
            )
        if side.name not in listed:
            listing = {"key": key, "files": list(sets[side.path])}
            intake.run.details.append(Detail("folder", {"tool": side.name}, listing))


def _check_sizes(intake: Intake, sets: Mapping[Path, Mapping[str, Floats]]) -> None:
    widths = {x.shape[1]: f"{path} ({name})" for path in sets for name, x in sets[path].items()}
    if len(widths) > 1:
        sizes = "; ".join(f"{width} in {place}" for width, place in widths.items())
        raise EarbenchError(
            f"The embeddings differ in size: {sizes}. Use one model throughout, and put one "
            "embedding in each row."
        )
    for path, recordings in sets.items():
        count = sum(map(len, recordings.values()))
        if count < 2:
            raise EarbenchError(f"{path} gives only one embedding. FAD and KAD need two or more.")
        require_few_enough(count, "embeddings", where=path)
        if count <= (width := next(iter(widths))):
            intake.warn(
                f"{path} gives {count:,} embeddings of size {width:,}: too few for a covariance, "
                "so FAD is much too high. Prefer KAD, which does not depend on the size of a set."
            )
