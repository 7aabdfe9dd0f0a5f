"""Spectral distances, SI-SDR and LUFS of pairs, and FAD and KAD between sets of embeddings."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from earbench.commands.shared.options import takes_options
from earbench.commands.synthesis.embedding import (
    Embed,
    embed_files,
    holds_embeddings,
    hosted_embed,
    read_embeddings,
    require_embeddable,
)
from earbench.commands.synthesis.folder_run import FolderOptions, FolderRun
from earbench.commands.synthesis.folders import Side, list_recordings, pair_files, pair_sets
from earbench.commands.synthesis.paired import pair_folders, score_pairs
from earbench.core.details.summary import Column, declare
from earbench.core.details.synthesis import Folder
from earbench.core.events import Floats
from earbench.core.measurements import Detail, Measurement
from earbench.core.metrics import Metric
from earbench.errors import EarbenchError
from earbench.runs import Run
from earbench.synth.sets.embeddings import frechet_audio_distance, kernel_audio_distance
from earbench.synth.sets.mmd import require_few_enough
from earbench.tools.supervision import Allowance

_FAD = Metric("fad", "FAD", better="lower", is_headline=True)
_KAD = Metric("kad", "KAD", better="lower")
_KAD_OF_OUTPUT = Metric("kad_output_bandwidth", "KAD (output bandwidth)", better="lower")
_EMBEDDINGS = Metric("embeddings", "embeddings")


@dataclass(frozen=True, kw_only=True)
class DistanceOptions(FolderOptions):
    """The arguments of `compare_distance`.

    Attributes:
        align: Take each output's delay out first.
        embed: `f(samples, sample_rate)`, which adds FAD and KAD. One that is named as
            "file.py:function" runs in a child process.
        sets: Measure only FAD and KAD, as when no names pair or the paths hold saved embeddings.
        timeout: Seconds for that child to embed a recording.
        load_timeout: Seconds for it to load the function.
    """

    align: bool = False
    embed: Embed | str | None = None
    sets: bool = False
    timeout: float | None = None
    load_timeout: float | None = None


@takes_options(DistanceOptions)
def compare_distance(given: DistanceOptions) -> Run:
    """Measure the distances of files paired by name, and return the saved run.

    >>> compare_distance("references", "outputs", align=True).measurements[0].value
    0.0
    """
    work = FolderRun("distance", given)
    align, embed, sets = given.align, given.embed, given.sets
    saved = [holds_embeddings(folder, work.folders) for folder in work.folders]
    if any(saved):
        if embed or not all(saved):
            raise EarbenchError(
                f"{work.folders[saved.index(True)]} holds embeddings. Give saved embeddings on "
                "both sides, or audio on both sides with --embed."
            )
        _score_sets(work, {x: read_embeddings(x, work.folders) for x in work.folders})
        return work.finish()
    if sets and not embed:
        raise EarbenchError("--sets measures FAD and KAD, which need --embed file.py:function.")
    if not embed:
        _score_pairs(work, align, embeds=False)
        return work.finish()
    with hosted_embed(embed, Allowance(given.timeout, load_timeout_s=given.load_timeout)) as host:
        if not sets and not _any_names_pair(work.folders):
            work.warn("No names pair, so only the distances between the sets are measured.")
            sets = True
        if sets:
            files = work.check_sets([work.reference], work.outputs, ())
            require_embeddable(work)
        else:
            files = _score_pairs(work, align, embeds=True)
        embeddings = {folder: embed_files(host, files[folder], work) for folder in files}
    name = embed if isinstance(embed, str) else getattr(embed, "__name__", repr(embed))
    work.settings["embed"] = name
    _score_sets(work, embeddings)
    return work.finish()


def _score_pairs(work: FolderRun, align: bool, *, embeds: bool) -> dict[Path, dict[str, Path]]:
    """Measure the pairs, and return each folder's files that are in one."""
    paired = pair_folders(work, "distance")
    work.analysis, work.settings["align"] = replace(work.analysis, align=align), align
    if embeds:
        require_embeddable(work)
    score_pairs(work, paired, "distance")
    files = {side.path: {x: y[1] for x, y in pairs.items()} for side, pairs in paired.items()}
    files[work.reference.path] = {x: y[0] for pairs in paired.values() for x, y in pairs.items()}
    return files


def _any_names_pair(folders: list[Path]) -> bool:
    references, *outputs = (list_recordings(folder, folders) for folder in folders)
    are_files = not any(folder.is_dir() for folder in folders)
    return are_files or any(pair_files(references, files) for files in outputs)


def _score_sets(work: FolderRun, sets: Mapping[Path, Mapping[str, Floats]]) -> None:
    _check_sizes(work, sets)
    references, seed = sets[work.reference.path], work.options.seed

    def measure(side: Side) -> list[Measurement | Detail]:
        pair, where = pair_sets(references, sets[side.path]), {"tool": side.name}
        x, y, paired = pair.reference, pair.output, pair.paired
        estimates = {
            _FAD: frechet_audio_distance(x, y, seed=seed, paired=paired),
            _KAD: kernel_audio_distance(x, y, bandwidth_of=x, paired=paired),
            _KAD_OF_OUTPUT: kernel_audio_distance(x, y, bandwidth_of=y, paired=paired),
        }
        columns = [Column(metric.title, metric.name) for metric in (_FAD, _KAD)]
        return [
            *(item for each in estimates.items() for item in pair.figures(*each, where, seed)),
            _EMBEDDINGS.measured(sum(map(len, y)), where),
            declare([*estimates, _EMBEDDINGS], where, columns=columns),
        ]

    has_pairs = bool(work.run.measurements)
    for side, found in zip(work.subjects, work.map(measure, list(work.subjects)), strict=True):
        work.run.add(found)
        if any(isinstance(item, Measurement) and item.value is None for item in found):
            work.warn(
                f"{side.name}: most embeddings of a set are identical, so a KAD is undefined."
            )
        if not has_pairs:
            work.run.add(
                [Folder(work.subjects[side], list(sets[side.path])).at({"tool": side.name})]
            )


def _check_sizes(work: FolderRun, sets: Mapping[Path, Mapping[str, Floats]]) -> None:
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
            work.warn(
                f"{path} gives {count:,} embeddings of size {width:,}: too few for a covariance, "
                "so FAD is much too high. Prefer KAD, which does not depend on the size of a set."
            )
