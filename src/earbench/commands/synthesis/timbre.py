"""Comparing the timbre of two sets of recordings, which need not be paired."""

from pathlib import Path

import numpy as np

from earbench.commands.shared.options import takes_options
from earbench.commands.synthesis.folder_run import FolderOptions, FolderRun
from earbench.commands.synthesis.folders import Side, pair_sets
from earbench.core.details.summary import Column, declare
from earbench.core.details.synthesis import Folder
from earbench.core.events import Floats
from earbench.errors import EarbenchError
from earbench.runs import Run
from earbench.synth.features import textures
from earbench.synth.measures.timbre import MMD, WINDOWS
from earbench.synth.sets.mmd import Estimate, require_few_enough, timbre_mmd
from earbench.synth.sets.pairing import SetPair
from earbench.synth.textures import SHORTEST_SAMPLES, count_windows


@takes_options(FolderOptions)
def compare_timbre(given: FolderOptions) -> Run:
    """Measure the squared MMD between two sets, or a matrix of them, and return the saved run.

    >>> compare_timbre("references", "outputs").measurements[0].metric
    'mmd_squared'
    """
    work = FolderRun("timbre", given)
    work.require_known([MMD, WINDOWS])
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

    for (row, column, key), (sets, estimate) in zip(cells, work.map(measure, cells), strict=True):
        where, outputs = {"suite": row.name, "tool": column.name}, windows[column.path]
        work.run.add(sets.figures(MMD, estimate, where, work.options.seed))
        work.run.add([WINDOWS.measured(sum(map(len, outputs.values())), where)])
        each = dict(zip(sets.output_names, estimate.each, strict=True))
        for name, found in outputs.items():
            about = where | {"file": name}
            work.run.add([MMD.measured(each[name], about), WINDOWS.measured(len(found), about)])
        summary = declare([MMD, WINDOWS], where, columns=[Column(MMD.title, MMD.name)])
        work.run.add([summary, Folder(key, list(outputs)).at(where)])
    return work.finish()


def _windows(
    work: FolderRun, rows: list[Side], columns: list[Side]
) -> dict[Path, dict[str, Floats]]:
    """Check every set, and return its recordings' windows under its path."""
    sets = work.check_sets(rows, columns, ["timbre"])
    for folder, files in sets.items():
        count = sum(count_windows(x.length) for path in files.values() for x in work.sounds[path])
        if count < 2:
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
