"""The harness's CPU for one local batch, beside FAI-PEP's on the same spec.

`fai-pep` on PATH must start FAI-PEP's `benchmarking/harness.py`, passing its arguments on.
"""

import json
import resource
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from side_by_side import EARBENCH, report, report_load

FEW, MANY, ROUNDS = 10, 510, 3
INFO = {"treatment": {"programs": {"program": {"location": "/bin/true"}}}}
COMMANDS_ALONE = "for i in $(seq $0); do cp item x; cp x y; cp y results/$((i - 1)); done"


def write_spec(folder: Path, batches: int) -> None:
    """Three trivial commands, one push and one pull."""
    test = {
        "identifier": "copy",
        "metric": "generic",
        "iter": 1,
        "warmup": 0,
        "cpu-list": 0,
        "preprocess": {"commands": [f"cp {folder}/item {{input_files.x}}"]},
        "input_files": {"x": {"filename": "x", "location": "{HOSTDIR}/x"}},
        "commands": ["cp {input_files.x} {output_files.y}"],
        "output_files": {"y": {"filename": "y", "location": "{TGTDIR}/y"}},
        "postprocess": {"commands": [f"cp {{output_files.y}} {folder}/results/{{INDEX}}"]},
    }
    model = {"name": "copy", "format": "generic", "repeat": batches, "files": {}}
    (folder / "spec.json").write_text(json.dumps({"model": model, "tests": [test]}))


def cpu_s(name: str, batches: int) -> float:
    """Return the CPU time of a whole run with all its children, having checked its results."""
    words = {
        "commands": ["sh", "-c", COMMANDS_ALONE, str(batches)],
        "earbench": [EARBENCH, "batch", "spec.json"],
        "FAI-PEP": [
            *("fai-pep", "-b", "spec.json", "--framework", "generic", "--platform", "host"),
            *("--model_cache", "cache", "--info", json.dumps(INFO)),
        ],
    }[name]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "item").write_text("an item")
        (folder / "results").mkdir()
        write_spec(folder, batches)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        with (folder / "log").open("w") as log:
            subprocess.run(words, cwd=folder, stdout=log, stderr=log, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        assert [x.read_text() for x in (folder / "results").iterdir()] == ["an item"] * batches
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


report_load()
names = ["commands", "earbench", *["FAI-PEP"] * bool(shutil.which("fai-pep"))]
# The difference between a long and a short run leaves out the start-up.
rounds = [{name: (cpu_s(name, FEW), cpu_s(name, MANY)) for name in names} for _ in range(ROUNDS)]
each_ms = {
    name: statistics.median(1000 * (x[name][1] - x[name][0]) / (MANY - FEW) for x in rounds)
    for name in names
}
print(f"The commands alone: {each_ms['commands']:.1f} ms a batch")
own_ms = {name: each_ms[name] - each_ms["commands"] for name in names[1:]}
for name, figure in own_ms.items():
    short_s = statistics.median(x[name][0] for x in rounds)
    print(f"{name}: {figure:.1f} ms a batch beyond them; {short_s:.2f} s for {FEW} batches")
if "FAI-PEP" in own_ms:
    ratio = own_ms["earbench"] / own_ms["FAI-PEP"]
    report("CPU for a batch", f"{ratio:.2f}× FAI-PEP's", "at most a third", ratio <= 1 / 3)
else:
    print("FAI-PEP was not measured: there is no `fai-pep` on PATH.")
