"""Pairing the files of folders, checking the pairs, and measuring them on all cores."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from earbench.commands.synthesis.folder_run import FolderRun
from earbench.commands.synthesis.folders import Side, list_recordings, require_pairs
from earbench.core.details.synthesis import Folder
from earbench.errors import EarbenchError, ToolError, some
from earbench.support.cores import keep_freed_memory, one_matrix_thread, usable_cores
from earbench.support.parallel import map_in_order, process_pool
from earbench.support.progress import reporting
from earbench.synth.features import Analysis
from earbench.synth.measures.catalogue import measures_of, metrics_of, users_families
from earbench.synth.nas_eval.keys import with_short_names
from earbench.synth.pairs import Channels, measure_pair, meet, pair_warnings, require_short_enough
from earbench.synth.sets.figures import METRICS as SET_METRICS
from earbench.targets.local import LocalTarget
from earbench.tasks.audio.judging import is_too_short, rules_of, summarise_pairs
from earbench.tasks.audio.user_code import Children
from earbench.tools.supervision import Allowance
from earbench.tools.tool import Workspace

# For each folder, by the name of a reference: its path, its output's, and perhaps its input's.
PairedFiles = Mapping[Side, Mapping[str, tuple[Path, ...]]]


class _Job(NamedTuple):
    name: str
    reference: Channels
    output: Channels
    given: Channels | None = None


def pair_folders(
    work: FolderRun, families: Sequence[str], inputs: Side | None = None
) -> PairedFiles:
    """Pair and check the files, and name whatever is amiss before anything is computed.

    `inputs` is the folder of what the tools were given, if that was not the references.
    """
    measures = [with_short_names(each) for each in measures_of(families)]
    if not users_families(families):
        work.require_known([*metrics_of(measures), *SET_METRICS])
    reference, skip = work.reference, work.options.skip_unpaired
    references = list_recordings(reference.path, work.folders)
    paired: dict[Side, Mapping[str, tuple[Path, ...]]] = {}
    for side in work.outputs:
        outputs = list_recordings(side.path, work.folders)
        paired[side] = require_pairs(references, outputs, (reference, side), work.warn, skip=skip)
    scored = {name: path for pairs in paired.values() for name, (path, _) in pairs.items()}
    scored = dict(sorted(scored.items()))
    own = {name: (path, path) for name, path in scored.items()}
    paired = {side: paired.get(side, own) for side in work.subjects}
    if inputs:
        given = list_recordings(inputs.path, work.folders)
        found = require_pairs(scored, given, (reference, inputs), lambda _: None, skip=True)
        if lacking := [name for name in scored if name not in found]:
            raise EarbenchError(f"--inputs: {inputs.path} has no file for {some(lacking)}.")
        paired = {
            x: {k: (*v, found[k][1]) for k, v in files.items()} for x, files in paired.items()
        }
    work.check_files(path for files in paired.values() for pair in files.values() for path in pair)
    work.record_references(scored)
    for side, files in paired.items():
        jobs = _jobs(work, files)
        for job in jobs:
            require_short_enough(job.reference[0], measures)
        if not work.options.allow_short:
            _require_whole_outputs(side, jobs)
        said = work.map(partial(_warnings, families), jobs, shown=False)
        work.warn_of_files(side, zip(files, said, strict=True))
    return paired


def score_pairs(
    work: FolderRun,
    paired: PairedFiles,
    families: Sequence[str],
    allowance: Allowance | None = None,
) -> None:
    """Add each folder's figures to the run. `allowance` is that of a user's measures."""
    measures = measures_of(families)
    measures = [with_short_names(each) for each in measures] if len(families) == 1 else measures
    work.rules |= rules_of(families, work.analysis)
    for side, files in paired.items():
        where = {"tool": side.name}
        results = _measure_all(work, _jobs(work, files), families, allowance or Allowance())
        warnings: list[tuple[str, list[str]]] = []
        pairs = _noting_warnings(zip(files, results, strict=True), warnings)
        seed = work.options.seed
        work.run.add(summarise_pairs(pairs, measures, where, seed=seed, required=work.required))
        work.warn_of_files(side, warnings)
        work.run.add([Folder(work.subjects[side], list(files)).at(where)])


def _noting_warnings(
    pairs: Iterator[tuple[str, dict[str, Any]]], warnings: list[tuple[str, list[str]]]
) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, result in pairs:
        warnings.append((name, result["warnings"]))
        yield name, result


def _measure_all(
    work: FolderRun, jobs: list[_Job], families: Sequence[str], allowance: Allowance
) -> Iterator[dict[str, Any]]:
    if users_families(families):
        yield from _measure_with_children(work, jobs, families, allowance)
        return
    keep_freed_memory()
    measure = partial(_measure, families, work.analysis)
    # The libraries for speech spend their time in Python, where threads would only take turns.
    if sys.platform == "linux" and any(each.needs for each in measures_of(families)):
        for module in (x for each in measures_of(families) for x in each.needs[1:2]):
            import_module(module)
        with one_matrix_thread(), process_pool(work.options.jobs, len(jobs)) as pool:
            yield from reporting(map_in_order(measure, jobs, pool), len(jobs), work.progress)
    else:
        yield from work.map(measure, jobs)


def _measure_with_children(
    work: FolderRun, jobs: list[_Job], families: Sequence[str], allowance: Allowance
) -> list[dict[str, Any]]:
    """Lend each thread its own child processes for the user's measures."""
    idle: SimpleQueue[Children] = SimpleQueue()

    def measure(job: _Job) -> dict[str, Any]:
        children = idle.get()
        try:
            return _measure(families, replace(work.analysis, user_code=children), job)
        except ToolError as error:
            raise ToolError(f"{job.name}: {error}") from error
        finally:
            idle.put(children)

    with ExitStack() as stack:
        for _ in range(min(work.options.jobs or usable_cores(), len(jobs))):
            target = stack.enter_context(closing(LocalTarget()))
            workspace = stack.enter_context(closing(Workspace(target)))
            idle.put(Children(workspace, Path.cwd(), allowance))
        return work.map(measure, jobs)


def _measure(families: Sequence[str], analysis: Analysis, job: _Job) -> dict[str, Any]:
    return measure_pair(job.reference, job.output, families, analysis, job.given)


def _warnings(families: Sequence[str], job: _Job) -> list[str]:
    return [x for pair in meet(job.reference, job.output) for x in pair_warnings(*pair, families)]


def _jobs(work: FolderRun, files: Mapping[str, tuple[Path, ...]]) -> list[_Job]:
    jobs = []
    for name, paths in files.items():
        x, *others = (work.sounds[path] for path in paths)
        for path, y in zip(paths[1:], others, strict=True):
            if len(x) != len(y) and 1 not in (len(x), len(y)):
                raise EarbenchError(
                    f"{paths[0]} has {len(x)} channels and {path} has {len(y)}, so they cannot be "
                    "compared one by one. Use --channel mix or first."
                )
        jobs.append(_Job(name, x, *others))
    return jobs


def _require_whole_outputs(side: Side, jobs: Sequence[_Job]) -> None:
    short = []
    for name, reference, output, _ in jobs:
        wanted_s, given_s = (x[0].length / x[0].sample_rate for x in (reference, output))
        if is_too_short(wanted_s - given_s, wanted_s):
            short.append(f"{name} ({given_s:.3g} s of {wanted_s:.3g} s)")
    if short:
        raise EarbenchError(
            f"{side.path}: some outputs are much shorter than their references: {some(short)}. "
            "Render them whole, or add --allow-short to score only the overlap."
        )
