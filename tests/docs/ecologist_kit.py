"""What the pages on detectors say that their reader has, and what they should then see."""

import subprocess
from pathlib import Path

from earbench import read_annotations, run_detect
from earbench.commands.review.run import ReviewOptions, open_review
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


def review_by_the_labels(folder):
    """Detect, and judge each detection as a listener would who agrees with the Raven tables."""
    config = {"low": 2000, "high": 6000, "threshold_db": 6, "label": "bird"}
    found = folder / "detections.csv"
    run_detect(folder / "recordings", tool="energy", config=config, output=found)
    options = ReviewOptions(
        str(found), audio=folder / "recordings", verdicts=folder / "verdicts.csv"
    )
    with open_review(options, print) as session:
        for item in session.queues[0].drawn:
            row = session.cells(item)
            table = (folder / "recordings" / row["file"]).with_suffix(".Table.1.selections.txt")
            calls = read_annotations(table).events
            is_right = ((calls.start < float(row["end"])) & (calls.end > float(row["start"]))).any()
            session.judge(item, "right" if is_right else "wrong")
    names = sorted(path.name for path in folder.glob("recordings/*.wav"))
    rows = [f"{name},{'ridge' if at % 2 else 'creek'}\n" for at, name in enumerate(names)]
    (folder / "sites.csv").write_text("".join(["file,site\n", *rows]))
