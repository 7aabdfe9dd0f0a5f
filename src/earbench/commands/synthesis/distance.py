"""`earbench distance`: any measures of pairs, and FAD and KAD between sets of embeddings."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from earbench.commands.shared.options import StrPath, takes_options
from earbench.commands.synthesis.embedding import (
    embed_files,
    holds_embeddings,
    hosted_embed,
    read_embeddings,
    require_embeddable,
)
from earbench.commands.synthesis.folder_run import FolderOptions, FolderRun
from earbench.commands.synthesis.folders import Side, list_recordings, pair_files, pair_sets
from earbench.commands.synthesis.scoring import pair_folders, score_pairs
from earbench.core.details.summary import Column, declare
from earbench.core.details.synthesis import Folder
from earbench.core.events import Floats
from earbench.core.measurements import Detail, Measurement
from earbench.errors import EarbenchError
from earbench.runs import Run
from earbench.synth.measures.catalogue import families_for, read_family, require_installed
from earbench.synth.sets.embedding import Embed
from earbench.synth.sets.figures import FAD, KAD, METRICS, measure_sets, size_warnings
from earbench.tools.supervision import Allowance

_OWN_COMMANDS = ("pitch", "timbre", "latency")


@dataclass(frozen=True, kw_only=True)
class DistanceOptions(FolderOptions):
    """The arguments of `compare_distance`.

    Attributes:
        measures: What to measure instead of "distance", such as "signal", "stoi" or
            "file.py:function". Whatever is required is added.
        inputs: The folder of what the tools were given, for the improvement on that.
        align: Take each output's delay out first.
        embed: A model such as "whisper-tiny", or `f(samples, sample_rate)`, which adds FAD and KAD.
            A model, or a function that is named as "file.py:function", runs in a child process.
        sets: Measure only FAD and KAD, as when no names pair or the paths hold saved embeddings.
        timeout: Seconds for such a child to embed or measure a recording.
        load_timeout: Seconds for it to load the function.
    """

    measures: Collection[str] = ()
    inputs: StrPath | None = None
    align: bool = True
    embed: Embed | str | None = None
    sets: bool = False
    timeout: float | None = None
    load_timeout: float | None = None


@takes_options(DistanceOptions)
def compare_distance(given: DistanceOptions) -> Run:
    """Measure the distances of files paired by name, and return the saved run.

    >>> compare_distance("references", "outputs").measurements[0].value
    0.0
    """
    work = FolderRun("distance", given)
    embed, sets = given.embed, given.sets
    allowance = Allowance(given.timeout, load_timeout_s=given.load_timeout, is_from_flags=True)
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
        raise EarbenchError("--sets measures FAD and KAD, which need --embed.")
    if not embed:
        if needing := [x.name for x in METRICS if x.name in work.required]:
            raise EarbenchError(f"--require: {needing[0]} needs --embed, or saved embeddings.")
        _score_pairs(work, given, allowance)
        return work.finish()
    with hosted_embed(embed, allowance) as host:
        if not sets and not _any_names_pair(work.folders):
            work.warn("No names pair, so only the distances between the sets are measured.")
            sets = True
        if sets:
            files = work.check_sets([work.reference], work.outputs, ())
            require_embeddable(work)
        else:
            files = _score_pairs(work, given, allowance)
        embeddings = {folder: embed_files(host, files[folder], work) for folder in files}
    name = embed if isinstance(embed, str) else getattr(embed, "__name__", repr(embed))
    work.settings["embed"] = name
    _score_sets(work, embeddings)
    return work.finish()


def _score_pairs(
    work: FolderRun, given: DistanceOptions, allowance: Allowance
) -> dict[Path, dict[str, Path]]:
    """Measure the pairs, and return each folder's files that are in one."""
    texts = [given.measures] if isinstance(given.measures, str) else given.measures
    listed = [read_family(name, Path.cwd()) for text in texts for name in text.split(",")]
    listed = list(dict.fromkeys(listed or ["distance"]))
    families = listed + sorted(families_for(work.required, listed).difference(listed))
    if others := [name for name in families if name in _OWN_COMMANDS]:
        raise EarbenchError(f"To measure {others[0]}, run `earbench {others[0]}`, or a suite.")
    require_installed(families)
    inputs = Side.at(given.inputs) if given.inputs else None
    paired = pair_folders(work, families, inputs)
    work.analysis = replace(work.analysis, align=given.align)
    work.settings |= {
        "align": given.align,
        "measures": families,
        "inputs": inputs and str(inputs.path),
    }
    if given.embed:
        require_embeddable(work)
    score_pairs(work, paired, families, allowance)
    files = {side.path: {x: y[1] for x, y in pairs.items()} for side, pairs in paired.items()}
    files[work.reference.path] = {x: y[0] for pairs in paired.values() for x, y in pairs.items()}
    return files


def _any_names_pair(folders: list[Path]) -> bool:
    references, *outputs = (list_recordings(folder, folders) for folder in folders)
    are_files = not any(folder.is_dir() for folder in folders)
    return are_files or any(pair_files(references, files) for files in outputs)


def _score_sets(work: FolderRun, sets: Mapping[Path, Mapping[str, Floats]]) -> None:
    for warning in size_warnings({str(path): recordings for path, recordings in sets.items()}):
        work.warn(warning)
    references, seed = sets[work.reference.path], work.options.seed

    def measure(side: Side) -> list[Measurement | Detail]:
        pair, where = pair_sets(references, sets[side.path]), {"tool": side.name}
        columns = [Column(metric.title, metric.name) for metric in (FAD, KAD)]
        return [*measure_sets(pair, where, seed), declare(METRICS, where, columns=columns)]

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
