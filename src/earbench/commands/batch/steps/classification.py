"""The steps that compare a classifier's scores with the labels, and pool the batches."""

import json
import math
import os
import re
from argparse import Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbench.commands.batch.journal import Notes
from earbench.commands.batch.steps.destinations import StepFiles
from earbench.commands.batch.steps.items import read_rows
from earbench.errors import EarbenchError, ToolError
from earbench.formats.text import quoted

# The rank of an item whose scores are not all numbers.
NO_RANK = 2**31 - 1

_COUNT = re.compile(r"number_of_top(\d+)_corrects")


def compare_scores(options: Namespace, model: str, files: StepFiles, notes: Notes) -> None:
    """Rank each item's class among its scores. A tie goes to the lower class."""
    name = options.name or model
    classes, items = read_labels(options.labels)
    scores = _read_scores(options.scores, len(classes), options.labels)
    if classes.max() >= scores.shape[1]:
        raise EarbenchError(
            f"{options.labels} has class {classes.max()}, counting from 0, and the program gives "
            f"only {scores.shape[1]:,} scores an item. Are the folders this model's classes?"
        )
    own = scores[np.arange(len(classes)), classes][:, None]
    is_lower = np.arange(scores.shape[1]) < classes[:, None]
    ranks = ((scores > own) | ((scores == own) & is_lower)).sum(axis=1)
    ranks[np.isnan(scores).any(axis=1)] = NO_RANK
    # Steps for top-1 and for top-5 judge the same items, which count once.
    source = f"{options.scores} {options.labels}"
    empty = {"name": name, "items": items, "ranks": ranks.tolist(), "width": scores.shape[1]}
    notes.compared.setdefault(source, empty | {"tops": []})["tops"].append(options.top)
    _report(
        {(name, options.top): (ranks < options.top).astype(int).tolist()}, "", options, files, notes
    )


def pool_results(
    options: Namespace, batches: int, repeat: int, files: StepFiles, notes: Notes
) -> None:
    """Pool the items of every batch's result file."""
    limit = batches if options.limit in (None, repeat) else options.limit
    if limit < batches:
        raise EarbenchError(f"--limit {limit} would leave some of {batches:,} batches out.")
    pooled: dict[tuple[str, int], list[int]] = {}
    for index in range(limit):
        path = options.folder / f"{options.prefix}_{index}.txt"
        if not path.is_file():
            raise ToolError(f"{path} is missing, and a total must have every batch.")
        results = dict(_read_results(path))
        if not results or (pooled and results.keys() != pooled.keys()):
            raise ToolError(f"{path} lacks results that the total needs.")
        for key, values in results.items():
            pooled.setdefault(key, []).extend(values)
    _report(pooled, "total_", options, files, notes)
    notes.pooled += [{"name": name, "top": top, "hits": x} for (name, top), x in pooled.items()]


def read_labels(path: Path) -> tuple[NDArray[np.int64], list[str]]:
    """Return the class of each row, and a name for its item that is the same on any machine."""
    classes, items = [], []
    for row in read_rows(path):
        number, *rest = row.split(",", 2)
        if not re.fullmatch("[0-9]{1,9}", number.strip()):
            raise EarbenchError(
                f"{path}: the row {quoted(row)} does not start with a class number. "
                "A row is `class,label,path`, and there is no header."
            )
        classes.append(int(number))
        items.append(os.fsencode("".join(rest[1:])).decode(errors="backslashreplace"))
    if not classes:
        raise EarbenchError(f"{path}: there are no labels in it.")
    return np.array(classes), items


def _read_scores(path: Path, count: int, labels: Path) -> NDArray[np.float64]:
    """Read pairs of lines: a shape, whose first size is the number of items, and the scores."""
    layout = "It should have a line with the shape, such as `50,1000`, then one with the scores."
    lines = [line.strip(", \t") for line in read_rows(path)]
    blocks = []
    try:
        for shape_line, score_line in zip(lines[::2], lines[1::2], strict=True):
            shape = [int(size) for size in shape_line.split(",")]
            values = np.array(score_line.split(","), float)
            if min(shape) < 1 or math.prod(shape) != len(values):
                raise ToolError(f"{path.name}: {len(values):,} scores have the shape {shape}.")
            blocks.append(values.reshape(shape[0] if len(shape) > 1 else 1, -1))
        scores = np.concatenate(blocks)
    except ValueError as error:
        raise ToolError(f"{path.name} cannot be read as scores. {layout}") from error
    if len(scores) != count:
        raise ToolError(
            f"{path.name} has scores for {len(scores):,} items, and {labels.name} has {count:,}."
        )
    return scores


def _read_results(path: Path) -> Iterator[tuple[tuple[str, int], list[int]]]:
    try:
        for entry in json.loads(path.read_bytes()).values():
            if found := _COUNT.fullmatch(entry["metric"]):
                if not entry["values"] or not set(entry["values"]) <= {0, 1}:
                    raise ValueError(entry["metric"])
                yield (str(entry["type"]), int(found[1])), [int(x) for x in entry["values"]]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise ToolError(f"{path} is not a result file of the compare step.") from error


def _report(
    hits: Mapping[tuple[str, int], list[int]],
    prefix: str,
    options: Namespace,
    files: StepFiles,
    notes: Notes,
) -> None:
    """Give FAI-PEP's two metrics for each model and K, and write them as its scripts do."""
    entries: dict[str, Any] = {}
    for (name, top), values in hits.items():
        for unit, value in (("number", sum(values)), ("percent", 100 * sum(values) / len(values))):
            metric = f"{unit}_of_top{top}_corrects"
            summary = dict.fromkeys(("mean", "p0", "p10", "p50", "p90", "p100"), value)
            entries[f"{name}_{metric}"] = {
                "type": name,
                "metric": prefix + metric,
                "unit": unit,
                "summary": summary | {"num_runs": len(values)},
                "values": values,
            }
            if prefix:
                notes.totals[f"{name} {prefix}{metric}"] = value, unit
            elif options.metric_keyword:
                notes.observed.add(f"{name} {metric}", [unit], [value], [])
    if options.output:
        files.write(options.output, json.dumps(entries).encode())
