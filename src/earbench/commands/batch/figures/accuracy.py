"""Top-1 and top-5 of a whole pass, in which the items of a missing batch count as wrong."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from earbench.commands.batch.figures.collector import Collector
from earbench.commands.batch.host_stages import Host
from earbench.commands.batch.steps.classification import NO_RANK
from earbench.core.intervals import ratio_interval
from earbench.core.metrics import Metric
from earbench.core.ratios import RatioCounts, tally_ratios
from earbench.support.cache import data_digest

_USUAL_TOPS = (1, 5)
_TOP_K = Metric(
    "topK",
    "top-K",
    None,
    "higher",
    description="The share of items whose class is among their K highest scores, over all that was "
    "compared or pooled. `top1` and `top5` are always given, with Wilson's intervals. The items of "
    "a missing batch count as wrong, and if their number is not known the figure is null. "
    "`earbench compare` pairs the items of two runs.",
)
_ITEMS = Metric("items", "items", description="The number of items that `topK` is a share of.")


@dataclass
class _Classified:
    """The items that one model was judged on: which were right, for each K."""

    items: list[str] = field(default_factory=list)
    hits: dict[int, Any] = field(default_factory=dict)


def add_accuracy(found: Collector, host: Host) -> None:
    """Add the figures of each model that the built-in steps judged."""
    models = _classified(found)
    for name, model in models.items():
        prefix = f"{name} " if len(models) > 1 else ""
        judged = len(next(iter(model.hits.values())))
        lacking = _items_lacking(found, host, name, judged)
        total = None if lacking is None else judged + lacking
        for top, hits in model.hits.items():
            # Missing items are not a sample of anything, so no interval speaks for them.
            interval = None if found.missing else ratio_interval(hits, np.ones(judged), "share")
            metric = replace(_TOP_K, name=f"{prefix}top{top}", title=f"{prefix}top-{top}")
            found.measure(metric, int(hits.sum()) / total if total else None, interval, shown=True)
        items = prefix + _ITEMS.name
        found.measure(replace(_ITEMS, name=items, title=items), total, shown=True)
        if not found.missing:
            _tally(found, prefix, model, judged)
        _check_coverage(found, model, judged)
    if models and not found.missing:
        found.notes.append("Intervals are Wilson's 95%, taking the items as independent.")
    elif models:
        found.notes.append(
            "The items of a missing batch count as wrong. If their number is not known, "
            "there is no accuracy."
        )


def _classified(found: Collector) -> dict[str, _Classified]:
    compared: dict[str, list[dict[str, Any]]] = {}
    for each in (each for notes in found.stages for each in notes.compared.values()):
        compared.setdefault(each["name"], []).append(each)
    models = {}
    for name, parts in compared.items():
        ranks = np.concatenate([part["ranks"] for part in parts])
        tops = sorted({*_USUAL_TOPS, *(top for part in parts for top in part["tops"])})
        items = [item for part in parts for item in part["items"]]
        models[name] = _Classified(items, {top: ranks < top for top in tops})
        if undefined := int((ranks == NO_RANK).sum()):
            found.warnings.append(f"{undefined:,} items have a NaN score, and count as wrong.")
        classes = {notes.classes for notes in found.stages if notes.classes}
        if classes and parts[0]["width"] not in classes:
            found.warnings.append(
                f"The program gives {parts[0]['width']:,} scores an item, and {max(classes):,} "
                "classes are listed. Unless they are its first ones, the accuracy is wrong: "
                "list all of the model's classes, in its order, with --classes."
            )
    # Results that the user's own program wrote are known only from pooling them.
    for each in (x for notes in found.stages for x in notes.pooled if x["name"] not in compared):
        model = models.setdefault(each["name"], _Classified())
        model.hits[each["top"]] = np.array(each["hits"], bool)
    return models


def _items_lacking(found: Collector, host: Host, name: str, judged: int) -> int | None:
    """Count the items of the missing batches, if that can be known."""
    lacking = 0
    for index in found.missing:
        if (due := host.items_due(index)) is None or name not in due:
            break
        lacking += due[name]
    else:
        return lacking
    if cut_from := next((notes.cut_from for notes in found.stages if notes.cut_from), None):
        return cut_from - judged if cut_from > judged else None
    # A spec may list more than it uses. It does not if its batches, so far, add up to the list.
    listed = next((notes.listed for notes in found.stages if notes.listed), 0)
    whole = host.batch_count - len(found.missing)
    is_all_used = whole and abs(judged / whole * host.batch_count - listed) < host.batch_count
    return listed - judged if is_all_used and listed > judged else None


def _check_coverage(found: Collector, model: _Classified, judged: int) -> None:
    listed = [notes.listed for notes in found.stages if notes.listed]
    if len(listed) == 1 and listed[0] != judged and not found.missing:
        found.warnings.append(f"{listed[0]:,} items were listed, and {judged:,} were judged.")
    counts = Counter(filter(None, model.items))
    if again := [item for item, count in counts.items() if count > 1]:
        found.warnings.append(
            f"{len(again):,} items, such as {again[0]}, were judged more than once, so the "
            "interval is too narrow. Does each batch have labels of its own?"
        )


def _tally(found: Collector, prefix: str, model: _Classified, judged: int) -> None:
    """Let `compare` pair the items, by the ends of their paths."""
    names = ["/".join(item.rsplit("/", 2)[-2:]) for item in model.items]
    names = names if len(set(names)) == judged else model.items
    if len(set(names)) == judged:
        ones = np.ones(judged)
        parts = [RatioCounts(f"{prefix}top{top}", hits, ones) for top, hits in model.hits.items()]
        found.item_sets.add(data_digest(sorted(names)))
        found.run.details.append(tally_ratios(names, parts).at(found.where))
