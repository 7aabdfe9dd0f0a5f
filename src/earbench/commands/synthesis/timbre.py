"""Comparing the timbre of two sets of recordings, which need not be paired."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

import numpy as np

from earbench.commands.synthesis.folder_run import Comparing, FolderRun, Hooks, Place
from earbench.commands.synthesis.folders import Side, list_set, pair_sets
from earbench.core.details.summary import Column, declare
from earbench.core.details.synthesis import Folder, MmdMatrix
from earbench.core.events import Floats
from earbench.errors import EarbenchError
from earbench.runs import Run
from earbench.synth.features import textures
from earbench.synth.measures.timbre import MMD, WINDOWS
from earbench.synth.pairs import sound_warnings
from earbench.synth.sets.mmd import Estimate, require_few_enough, timbre_mmd
from earbench.synth.sets.pairing import SetPair
from earbench.synth.textures import SHORTEST_SAMPLES, count_windows


def compare_timbre(
    references: Place,
    reconstructions: Place | Sequence[Place],
    options: Comparing | None = None,
    **hooks: Unpack[Hooks],
) -> Run:
    """Measure the squared MMD between two sets, or a matrix of them, and return the saved run."""
    work = FolderRun("timbre", references, reconstructions, options, hooks)
    rows, columns = [work.reference], work.outputs
    if work.target:
        if not work.target.is_dir():
            raise EarbenchError(
                f"--matrix {work.options.matrix}: there is no folder {work.target}, whose "
                "timbre the reconstructions should have."
            )
        rows.append(Side(work.target.name, work.target))
        taken = {side.name for side in rows}
        columns = rows + [
            Side(f"{x.name}/{x.path.name}", x.path) if x.name in taken else x for x in columns
        ]
        cells = [(row, column, f"{row.name}->{column.name}") for row in rows for column in columns]
    else:
        cells = [(rows[0], side, key) for side, key in work.subjects.items()]
    windows = _windows(work, rows, columns)

    def measure(cell: tuple[Side, Side, str]) -> tuple[SetPair, Estimate]:
        sets = pair_sets(windows[cell[0].path], windows[cell[1].path])
        estimate = timbre_mmd(sets.reference, sets.output, paired=sets.paired)
        if estimate.value is None:
            raise EarbenchError(
                f"{cell[0].path} and {cell[1].path}: most of their texture windows are identical, "
                "as silence is, so the kernel has no width and MMD is undefined. Remove silent "
                "files, or trim the silence from them."
            )
        return sets, estimate

    values = {}
    measured = work.map(measure, cells)
    for (row, column, key), (sets, estimate) in zip(cells, measured, strict=True):
        where = {"suite": row.name, "tool": column.name}
        values[row, column], outputs = estimate.value, windows[column.path]
        work.add(sets.figures(MMD, estimate, where, work.options.seed))
        work.add([WINDOWS.measured(sum(map(len, outputs.values())), where)])
        each = dict(zip(sets.output_names, estimate.each, strict=True))
        for name, found in outputs.items():
            about = where | {"file": name}
            work.add([MMD.measured(each[name], about), WINDOWS.measured(len(found), about)])
        summary = declare([MMD, WINDOWS], where, columns=[Column(MMD.title, MMD.name)])
        work.add([summary, Folder(key, list(outputs)).at(where)])
    matrix = [[values[row, column] for column in columns] for row in rows]
    work.add([MmdMatrix([x.name for x in rows], [x.name for x in columns], matrix).at({})])
    return work.finish()


def _windows(
    work: FolderRun, rows: list[Side], columns: list[Side]
) -> dict[Path, dict[str, Floats]]:
    """Check every set, and return its recordings' windows under its path."""
    roles = {side.path: (side, "output") for side in columns}
    roles |= {side.path: (side, "reference") for side in rows}
    recursive = work.options.recursive
    sets = {path: list_set(path, roles, work.warn, recursive=recursive) for path in roles}
    work.check_files(path for files in sets.values() for path in files.values())
    work.record_references(sets[rows[0].path])
    for folder, (side, role) in roles.items():
        sounds = [(name, x) for name, path in sets[folder].items() for x in work.sounds[path]]
        work.warn_of_files(side, ((x, sound_warnings(y, role, ["timbre"])) for x, y in sounds))
        if (count := sum(count_windows(sound.length) for _, sound in sounds)) < 2:
            raise EarbenchError(
                f"{folder} gives {'only one' if count else 'no'} texture window, and MMD needs "
                f"two. The first takes {SHORTEST_SAMPLES:,} samples of a file, and each next one "
                "half as many. Give more or longer files."
            )
        require_few_enough(count, "texture windows", where=folder)
    work.prepare(lambda sound: textures(sound, work.analysis))
    return {
        folder: {
            name: np.concatenate([textures(x, work.analysis) for x in work.sounds[path]])
            for name, path in files.items()
            if count_windows(work.sounds[path][0].length)
        }
        for folder, files in sets.items()
    }
