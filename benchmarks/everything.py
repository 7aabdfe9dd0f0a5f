"""Measure every figure of the manual again: `make bench`. One that fails does not stop the rest."""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

from side_by_side import EARBENCH

# Each subject of `docs/figures.md`, and what gives its figures.
MEASURES = {
    "overhead": ["startup.py", "runner.py", "judging.py", "report_size.py"],
    "runs": ["million_cases.py"],
    "formats": ["formats_reading.py"],
    "scoring": [
        "scoring_speed.py",
        "scoring_million.py",
        "scoring_frames.py",
        "interval_coverage.py",
    ],
    "compare": ["compare_errors.py"],
    "conditions": ["conditions.py {track} --repeat 21", "conditions.py {track} --memory"],
    "robustness": ["robustness.py {other_music}"],
    "scale": ["earbench scale {other_music} --tool listener fingerprint olaf --start 4 --max 32"],
    "listener": [
        "listener_costs.py {music}",
        "listener_accuracy.py {music}",
        "listener_streams.py {music} --speech {speech}",
        "listener_fuzz.py",
    ],
    "fingerprint": [
        "fingerprint_accuracy.py {music}",
        "fingerprint_long.py {music}",
        "fingerprint_speed.py {music}",
        "fingerprint_scale.py {music} {other_music} {speech}",
        "fingerprint_hard.py {music} {speech} --other-music {other_music}",
        "fingerprint_talk.py {music} {speech}",
        "fingerprint_chance.py {music} {other_music} {speech}",
    ],
    "synthesis": ["synth_loudness.py", "synth_timbre.py"],
    "pitch": ["synth_pyin.py {music} {speech}", "synth_crepe.py {music} {speech}"],
    "effects": ["audio_measures.py"],
    "speech": ["speech.py"],
    "review": ["calibration.py", "review.py"],
    "latency": ["synth_latency.py"],
    "patterns": ["patterns_steps.py", "patterns_speed.py", "patterns_memory.py"],
    "batch": ["batch_overhead.py", "batch_devices.py"],
    "cluster": ["cluster.py"],
}


def measure(line: str, inputs: dict[str, str]) -> str | None:
    """Run one line, and return why it gave no figures, if it did not."""
    try:
        program, *words = (word.format_map(inputs) for word in line.split())
    except KeyError as missing:
        return f"needs {'MUSIC' if missing.args == ('track',) else missing.args[0].upper()}"
    script = [sys.executable, str(Path(__file__).with_name(program))]
    print(f"\n$ {shlex.join([program, *words])}", flush=True)
    code = subprocess.run([*([EARBENCH] if program == "earbench" else script), *words]).returncode
    return f"exited {code}" if code else None


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("subjects", nargs="*", help=f"only these of: {', '.join(MEASURES)}")
    options.add_argument("--music", help="a folder of tracks of 30 s or more")
    options.add_argument("--other-music", help="another, unrelated to it")
    options.add_argument("--speech", help="a folder of recordings of speech")
    arguments = options.parse_args()
    if unknown := set(arguments.subjects) - set(MEASURES):
        options.error(f"no figures are on {', '.join(unknown)}. Try: {', '.join(MEASURES)}.")
    keys = ("music", "other_music", "speech")
    inputs = {key: folder for key in keys if (folder := vars(arguments)[key])}
    if tracks := arguments.music and sorted(Path(arguments.music).rglob("*.ogg")):
        inputs["track"] = str(tracks[0])
    lines = [line for page in arguments.subjects or MEASURES for line in MEASURES[page]]
    gaps = [f"{line[:40]}: {why}" for line in lines if (why := measure(line, inputs))]
    sys.exit("\n  ".join(["\nNot measured:", *gaps]) if gaps else 0)


if __name__ == "__main__":
    main()
