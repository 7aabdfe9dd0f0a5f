"""Specs for tests of `batch`: small shell programs, and data whose accuracy is known."""

import json
import os
import random
from pathlib import Path

CLASSES = 8
# An item's file holds its own scores, so this "model" only gathers a batch's files.
GATHER = f"""#!/bin/sh
for item in "$1"/*; do echo 1,{CLASSES}; cat "$item"; done > "$2"
"""


def observer(metric, value, keyword="PyTorchObserver", **more):
    fields = {"type": "NET", "metric": metric, "unit": "ms", "value": value} | more
    return f"{keyword} {json.dumps(fields)}"


def write_script(path, text):
    path.write_text(text if text.startswith("#!") else f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def write_spec(folder, test, name="spec.json", **model):
    tests = test if isinstance(test, list) else [test]
    for fields in (model, *tests):
        for stage in {"preprocess", "postprocess"} & fields.keys():
            if isinstance(fields[stage], list):
                fields[stage] = {"commands": fields[stage]}
    path = Path(folder, name)
    path.write_text(json.dumps({"model": {"name": "m"} | model, "tests": tests}))
    return path


def write_items(folder, count, seed=0):
    """Write labelled items, and return each one's rank by a plain stable sort."""
    rng, ranks = random.Random(seed), {}
    for number in range(count):
        true = number % CLASSES
        scores = [rng.randrange(5) + 2 * (at == true) for at in range(CLASSES)]
        path = Path(folder, f"class {true}", f"{number:04}.txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(",".join(map(str, scores)) + "\n")
        ranks[str(path)] = sorted(range(CLASSES), key=lambda at: -scores[at]).index(true)
    return ranks


def accuracy(ranks, top):
    return sum(rank < top for rank in ranks.values()) / len(ranks)


def classifier_spec(folder, repeat, before="", **model):
    """A spec over `folder/data`. Its program runs the shell text `before` first, with $INDEX."""
    write_script(folder / "gather", GATHER.replace("\n", f"\n{before}\n", 1))
    test = {
        "metric": "accuracy",
        "env": {"INDEX": "{INDEX}"},
        "preprocess": [
            "earbench:cut --labels {HOSTDIR}/all.txt --output {HOSTDIR}/labels_{INDEX}.txt "
            "--files {HOSTDIR}/items"
        ],
        "input_files": {"items": {"filename": "items", "location": "{HOSTDIR}/items"}},
        "commands": ["{files.gather} {input_files.items} {output_files.scores}"],
        "output_files": {"scores": {"filename": "s.txt", "location": "{TGTDIR}/s.txt"}},
        "postprocess": [
            "earbench:compare --scores {output_files.scores} --labels {HOSTDIR}/labels_{INDEX}.txt "
            "--output {HOSTDIR}/result_{INDEX}.txt"
        ],
    }
    return write_spec(
        folder,
        test,
        repeat=repeat,
        files={"gather": {"filename": "gather", "location": "gather"}},
        preprocess=["earbench:list --folder {SPECDIR}/data --shuffle --output {HOSTDIR}/all.txt"],
        postprocess=["earbench:pool --folder {HOSTDIR} --prefix result"],
        **model,
    )


def measured(run, metric, statistic=None, **where):
    [found] = (
        m
        for m in run.measurements
        if m.metric == metric
        and m.where.get("statistic") == statistic
        and where.items() <= m.where.items()
    )
    return found


def figure(run, metric, statistic=None, **where):
    return measured(run, metric, statistic, **where).value


def has_overlapped(run):
    [detail] = (x for x in run.details if x.kind == "batches")
    return detail.data["overlapped"]


def working_folders():
    return list(Path(os.environ["EARBENCH_HOME"], "batch").iterdir())
