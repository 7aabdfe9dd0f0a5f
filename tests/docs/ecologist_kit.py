"""What the detectors' tutorial says that its reader has, and what they should then see."""

import subprocess
from pathlib import Path

from earbench import read_annotations
from earbench.commands.suites.demo.run import write_demo
from earbench.formats import write_events


def build_detector(path):
    subprocess.run(
        ["cc", "-O2", "-o", path, Path(__file__).with_name("detect.c"), "-lm"], check=True
    )


def ecologists_folder(folder):
    recordings = write_demo(folder / "demo").with_name("forest").rename(folder / "recordings")
    for labels in sorted(recordings.glob("*.txt")):
        with labels.with_suffix(".Table.1.selections.txt").open("w") as table:
            write_events(read_annotations(labels).events, "raven", table)
        labels.unlink()
    build_detector(folder / "detect")
