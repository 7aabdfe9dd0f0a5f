"""50,000 generated items through adb and ssh in 500 batches, also when the connection is cut.

Run it under `with-devices`. Those devices share this machine's files, so what they hold is watched
from outside earbench: by a thread here, and by `du` on the target once each batch has its output.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from side_by_side import EARBENCH, report, report_load

ITEMS, BATCHES, CLASSES, ITEM_BYTES = 50_000, 500, 20, 4096
CUT_AT = (100, 200, 250, 300, 400)
# A linear model: each score is the sum of two of an item's features.
CLASSIFY = f"""#!/bin/sh
cd "$1" && awk 'FNR == 1 {{ print "1,{CLASSES}"
    for (c = 1; c <= {CLASSES}; c++) printf "%d,", $c + $(c + {CLASSES}); print "" }}' * >"$2"
du -sk "$3" >>"$3.du"
"""
MODEL = {
    "name": "linear",
    "repeat": BATCHES,
    "preprocess": {"command": "earbench:list --folder data --shuffle --output {HOSTDIR}/all"},
    "postprocess": {"command": "earbench:pool --folder {HOSTDIR} --prefix result"},
}
TEST = {
    "metric": "accuracy",
    "preprocess": {
        "command": "earbench:cut --labels {HOSTDIR}/all --output {HOSTDIR}/labels_{INDEX} "
        "--files {input_files.items}"
    },
    "input_files": {"items": {"location": "{HOSTDIR}/items"}},
    "command": "{program} {input_files.items} {output_files.scores} {watched}",
    "output_files": {"scores": {"location": "{TGTDIR}/scores"}},
    "postprocess": {
        "command": "earbench:compare --scores {output_files.scores} "
        "--labels {HOSTDIR}/labels_{INDEX} --output {HOSTDIR}/result_{INDEX}.txt"
    },
}


def write_data() -> list[float]:
    """Write the items, and return top-1 and top-5 as NumPy finds them."""
    classes = np.arange(ITEMS) % CLASSES
    features = np.random.default_rng(0).integers(0, 100, (ITEMS, 2 * CLASSES))
    features[np.arange(ITEMS), classes] += 70
    for number, row in enumerate(features):
        path = Path("data", f"{classes[number]:02}", f"{number}.txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{' '.join(map(str, row))}\n".ljust(ITEM_BYTES, "."))
    order = np.argsort(-(features[:, :CLASSES] + features[:, CLASSES:]), axis=1, kind="stable")
    return [int((order[:, :top] == classes[:, None]).sum()) / ITEMS for top in (1, 5)]


def bytes_in(folder: Path) -> int:
    total = 0
    for parent, folders, names in os.walk(folder):
        for name in (*folders, *names):
            with suppress(FileNotFoundError):
                total += os.lstat(f"{parent}/{name}").st_blocks * 512
    return total


def cut(process: subprocess.Popen[bytes], kind: str) -> None:
    """Break the connection under a running earbench."""
    if kind == "adb":
        serial = os.environ["EARBENCH_TEST_ADB"]
        subprocess.run(["adb", "disconnect", serial], check=True, stdout=subprocess.DEVNULL)
        return
    # The shared connection has left its parent, but works in this benchmark's own folder.
    ours = [
        each
        for each in psutil.process_iter(["name", "cwd"])
        if each.info["name"] == "ssh" and (each.info["cwd"] or "").startswith(f"{Path.cwd()}/")
    ]
    assert ours
    for each in ours:
        with suppress(psutil.NoSuchProcess):
            each.kill()


def kill(process: subprocess.Popen[bytes], kind: str) -> None:
    """End earbench itself, as a power cut would."""
    process.kill()


class Trial:
    """One pass, on a folder of its own that is watched."""

    def __init__(self, name: str, kind: str) -> None:
        self.kind, self.folder = kind, Path(name).absolute()
        self.log = self.folder.with_suffix(".du")
        self.folder.mkdir()
        self.log.touch()
        self.folder.chmod(0o777)
        self.log.chmod(0o666)
        self.most_bytes = 0

    def run(
        self,
        *flags: str,
        fault: Callable[[subprocess.Popen[bytes], str], None] | None = None,
        at: tuple[int, ...] = (),
    ) -> dict[str, float]:
        """Run earbench, with a fault once each number of batches has run. Return its figures."""
        values = {"watched": str(self.folder)} | ({"repeat": 1} if self.kind == "local" else {})
        words = [EARBENCH, "batch", "spec.json", "--program", "./classify", "--format", "json"]
        words += ["--string_map", json.dumps(values), *flags]
        if self.kind != "local":
            host = os.environ[f"EARBENCH_TEST_{self.kind.upper()}"]
            words += ["--target", f"{self.kind}://{host}{self.folder}"]
        due = list(at)
        with (
            self.folder.with_suffix(".json").open("w") as output,
            subprocess.Popen(words, stdout=output) as process,
        ):
            while process.poll() is None:
                self.most_bytes = max(self.most_bytes, bytes_in(self.folder))
                if fault and due and len(self.du_bytes()) >= due[0]:
                    fault(process, self.kind)
                    due.pop(0)
                time.sleep(0.05)
        assert not due
        if fault is kill:
            return {}
        assert process.returncode == 0
        return {
            m["metric"]: m["value"]
            for m in json.loads(self.folder.with_suffix(".json").read_text())["measurements"]
        }

    def du_bytes(self) -> list[int]:
        return [1024 * int(line.split()[0]) for line in self.log.read_text().splitlines()]


def measure(kind: str, name: str, expected: list[float]) -> None:
    trial, began = Trial(f"{kind}-{name.split()[0]}", kind), time.monotonic()
    if name == "killed and resumed":
        trial.run(fault=kill, at=(BATCHES // 2,))
        figures = trial.run("--resume")
    else:
        figures = trial.run(fault=cut, at=CUT_AT if name.startswith("cut") else ())
    found = [figures["top1"], figures["top5"]]
    is_exact = (found, figures["items"], figures["batches"]) == (expected, ITEMS, BATCHES)
    title = f"{kind}, {name}"
    print(
        f"{title}: {time.monotonic() - began:.0f} s, {len(trial.du_bytes())} starts of the program"
    )
    report(f"{title}, top-1 and top-5", str(found), "those of one local pass", is_exact)
    share = max(trial.most_bytes, *trial.du_bytes()) / (ITEMS * ITEM_BYTES)
    report(f"{title}, held", f"{share:.2%} of the data", "at most 1%", share <= 0.01)
    assert not any(trial.folder.iterdir())


def measure_all(kind: str, expected: list[float]) -> None:
    for name in (f"cut {len(CUT_AT)} times", "undisturbed", "killed and resumed"):
        measure(kind, name, expected)


if not (os.environ.get("EARBENCH_TEST_SSH") and os.environ.get("EARBENCH_TEST_ADB")):
    sys.exit("This needs both test devices: run it under ../shared/testbed/with-devices.")
report_load()
with tempfile.TemporaryDirectory(dir="/tmp") as temporary:
    os.chdir(temporary)
    Path(temporary).chmod(0o755)
    Path("tmp").mkdir()
    os.environ |= {"TMPDIR": f"{temporary}/tmp", "EARBENCH_HOME": f"{temporary}/home"}
    Path("spec.json").write_text(json.dumps({"model": MODEL, "tests": [TEST]}))
    Path("classify").write_text(CLASSIFY)
    Path("classify").chmod(0o755)
    by_numpy, local = write_data(), Trial("local", "local").run()
    one_pass = [local["top1"], local["top5"]]
    report("One local pass, top-1 and top-5", str(one_pass), "NumPy's", one_pass == by_numpy)
    with ThreadPoolExecutor() as lanes:
        list(lanes.map(partial(measure_all, expected=one_pass), ("adb", "ssh")))
