"""Comparing the timbre of two sets of recordings, which need not be paired."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from earbench.commands.synthesis.folders import Side, Warn, list_set
from earbench.commands.synthesis.intake import Comparing, Intake, Place, Progress
from earbench.commands.synthesis.paired import contenders
from earbench.commands.synthesis.set_pairs import pair_sets
from earbench.core.events import Floats
from earbench.core.measurements import Detail, Measurement
from earbench.errors import EarbenchError
from earbench.runs import Run
from earbench.synth.features import textures
from earbench.synth.metrics import PAIR_METRICS
from earbench.synth.pairs import sound_warnings
from earbench.synth.pooling import measurement_of
from earbench.synth.sets.mmd import Estimate, require_few_enough, timbre_mmd
from earbench.synth.sets.pairing import SetPair
from earbench.synth.textures import SHORTEST_SAMPLES, count_windows

_METRIC = "mmd_squared"


def compare_timbre(
    references: Place,
    reconstructions: Place | Sequence[Place],
    options: Comparing | None = None,
    *,
    warn: Warn | None = None,
    progress: Progress | None = None,
    command: Sequence[str] = (),
) -> Run:
    """Measure the squared MMD between two sets, or a matrix of them, and return the saved run.

    A detail "mmd_matrix" holds nas-eval's layout: "rows", "columns" and "values".
    """
    intake = Intake("timbre", references, reconstructions, options, warn, progress, command)
    rows, columns = [intake.reference], intake.outputs
    if intake.target:
        if not intake.target.is_dir():
            raise EarbenchError(
                f"--matrix {intake.options.matrix}: there is no folder {intake.target}, whose "
                "timbre the reconstructions should have."
            )
        rows.append(Side(intake.target.name, intake.target))
        taken = {side.name for side in rows}
        columns = rows + [
            Side(f"{x.name}/{x.path.name}", x.path) if x.name in taken else x for x in columns
        ]
        cells = [(row, column, f"{row.name}->{column.name}") for row in rows for column in columns]
    else:
        cells = [(rows[0], side, key) for side, key in contenders(intake)]
    windows = _windows(intake, rows, columns)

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
    measured = intake.map(measure, cells)
    for (row, column, key), (sets, estimate) in zip(cells, measured, strict=True):
        where = {"suite": row.name, "tool": column.name}
        values[row, column] = estimate.value
        each = dict(zip(sets.output_names, estimate.each, strict=True))
        _add(intake.run, estimate, each, windows[column.path], key, where)
        intake.run.details.append(sets.detail(_METRIC, estimate, where, seed=intake.options.seed))
    matrix = {
        "rows": [side.name for side in rows],
        "columns": [side.name for side in columns],
        "values": [[values[row, column] for column in columns] for row in rows],
    }
    intake.run.details.append(Detail("mmd_matrix", {}, matrix))
    return intake.finish()


def _windows(
    intake: Intake, rows: list[Side], columns: list[Side]
) -> dict[Path, dict[str, Floats]]:
    """Check every set, and return its recordings' windows under its path."""
    roles = {side.path: (side, "output") for side in columns}
    roles |= {side.path: (side, "reference") for side in rows}
    recursive = intake.options.recursive
    sets = {path: list_set(path, roles, intake.warn, recursive=recursive) for path in roles}
    intake.admit(path for files in sets.values() for path in files.values())
    intake.note_data(sets[rows[0].path])
    for folder, (side, role) in roles.items():
        sounds = [(name, x) for name, path in sets[folder].items() for x in intake.sounds[path]]
        intake.warn_of_files(side, ((x, sound_warnings(y, role, ["timbre"])) for x, y in sounds))
        if (count := sum(count_windows(sound.length) for _, sound in sounds)) < 2:
            raise EarbenchError(
                f"{folder} gives {'only one' if count else 'no'} texture window, and MMD needs "
                f"two. The first takes {SHORTEST_SAMPLES:,} samples of a file, and each next one "
                "half as many. Give more or longer files."
            )
        require_few_enough(count, "texture windows", where=folder)
    intake.prepare(lambda sound: textures(sound, intake.analysis))
    return {
        folder: {
            name: np.concatenate([textures(x, intake.analysis) for x in intake.sounds[path]])
            for name, path in files.items()
            if count_windows(intake.sounds[path][0].length)
        }
        for folder, files in sets.items()
    }


def _add(
    run: Run,
    estimate: Estimate,
    each: Mapping[str | None, float],
    outputs: Mapping[str, Floats],
    key: str,
    where: dict[str, str],
) -> None:
    metric = PAIR_METRICS[_METRIC]
    run.measurements += [
        measurement_of(_METRIC, metric, estimate, where),
        Measurement("texture_windows", sum(map(len, outputs.values())), where=where),
    ]
    for name, windows in outputs.items():
        about = where | {"file": name}
        run.measurements += [
            measurement_of(_METRIC, metric, Estimate(each[name]), about),
            Measurement("texture_windows", len(windows), where=about),
        ]
    run.details.append(Detail("folder", where, {"key": key, "files": list(outputs)}))
