"""The CPU time of `earbench robustness`, beside a sox and an `olaf query` for each query.

python benchmarks/robustness.py MUSIC

It uses the default conditions and an empty cache. The whole run is that of `fingerprint`, less
storing. It includes start-up and the search for related tracks, which weigh more in a small run.
The manual's figures are of 280 queries against 55 tracks, from the 79 tracks of 30 s or more in
Debian's singularity-music, drascula-music, hyperrogue-music, asc-music and nexuiz-music.
"""

import argparse
import os
import resource
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from fingerprint_commands import Olaf
from side_by_side import EARBENCH, report

from earbench.conditions import parse_conditions
from earbench.runner import Case
from earbench.runner.recordings import Recordings
from earbench.runner.staging import stage
from earbench.runs import CaseRecord, RunStore
from earbench.targets.local import LocalTarget

SOX_EFFECTS = {
    "clean": "",
    "flanger": "flanger",
    "bandpass": "band 2000",
    "chorus": "chorus 0.7 0.9 55 0.4 0.25 2 -t",
    "echo": "echo 0.8 0.9 500 0.3",
}


def cpu_s(*words: object) -> float | None:
    """Return what a command and its children took, or None if it failed."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([*map(str, words)], capture_output=True, check=False)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    spent = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return None if done.returncode else spent


def making_cpu_s(query: CaseRecord, recordings: Recordings, target: LocalTarget) -> float:
    """Make one query as a job does: cut, degrade, write and remove."""
    [change] = parse_conditions(query.condition)
    path, excerpt = Path(query.audio.path), tuple(query.excerpt)
    case = Case("", "", "", query.file, path, None, None, None, change=change, excerpt=excerpt)
    began = time.process_time()
    with ExitStack() as files:
        stage(case, recordings, target, files)
    return time.process_time() - began


options = argparse.ArgumentParser(description=__doc__)
options.add_argument("music", type=Path)
music = options.parse_args().music.resolve()
if not shutil.which("sox"):
    raise SystemExit("sox is not on PATH, so there is nothing to compare with.")
with tempfile.TemporaryDirectory() as temporary, closing(LocalTarget()) as target:
    folder = Path(temporary)
    os.environ["EARBENCH_HOME"] = str(folder / "home")
    whole = cpu_s(EARBENCH, "robustness", music)
    cases = RunStore().load(RunStore().find("last")).cases
    stored = [Path(case.audio.path) for case in cases if case.step == "store"]
    queries = [case for case in cases if case.step == "query"]
    storing = cpu_s(EARBENCH, "fingerprint", "store", "--index", folder / "index", *stored)
    if olaf := Olaf.find(folder / "olaf"):
        for path in stored:
            # It refuses a few files, which only makes its index smaller.
            with suppress(SystemExit):
                olaf.run("store", path)

    spent, count, recordings = Counter(), 0, Recordings(None)
    clip = folder / "query.wav"
    for query in queries:
        start, end = query.excerpt
        effect = SOX_EFFECTS[query.condition].split()
        if sox := cpu_s("sox", query.audio.path, clip, "trim", start, end - start, *effect):
            count += 1
            spent.update(sox=sox, making=making_cpu_s(query, recordings, target))
            spent["olaf"] += olaf.run("query", clip).cpu_s if olaf else 0

ms = {name: 1000 * seconds / count for name, seconds in spent.items()}
print(f"{len(queries)} queries against {len(stored)} tracks; sox could make {count} of them")
figure = f"{ms['making']:.1f} ms against {ms['sox']:.1f} ms, {ms['making'] / ms['sox']:.2f}×"
report("Making a query", figure, "at most sox's", ms["making"] <= ms["sox"])
if olaf:
    ours, theirs = 1000 * (whole - storing) / len(queries), ms["sox"] + ms["olaf"]
    print(f"The whole run took {whole:.1f} s, and storing the same tracks alone {storing:.1f} s")
    figure = f"{ours:.0f} ms against {theirs:.0f} ms, {ours / theirs:.2f}×"
    report("All else, for each query", figure, "half of sox plus olaf", ours <= theirs / 2)
