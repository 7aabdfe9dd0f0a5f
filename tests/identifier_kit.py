"""Made-up music, and a small identifier that is a program."""

import numpy as np
import soundfile
from suite_kit import PYTHON, write

RATE = 8000

# It finds a clip only by its exact samples, so it is right when clean and deaf otherwise.
EXACT = """
    import os, pathlib, sys, wave

    step, *paths = sys.argv[1:]
    index = pathlib.Path(os.environ["HOME"], "stored")
    sys.stdout.reconfigure(errors="surrogateescape")
    stored = os.fsdecode(index.read_bytes()).splitlines() if index.exists() else []

    def sound(path):
        with wave.open(path) as file:
            return file.readframes(file.getnframes())

    if step == "query":
        clip = sound(paths[0])
        print("start,end,label,reference_start")
        for path in stored:
            if (place := sound(path).find(clip)) >= 0:
                print(f"0,{len(clip) / 16000},{os.path.basename(path)},{place / 16000}")
    elif step == "store":
        index.write_bytes(os.fsencode("\\n".join(stored + paths)))
    else:
        index.write_bytes(os.fsencode("\\n".join(x for x in stored if paths and x not in paths)))
"""


def tune(seed, seconds=14):
    """Chords of random notes, five to the second."""
    rng = np.random.default_rng(seed)
    time = np.arange(RATE // 5) / RATE
    pitches = 200 * 2 ** rng.uniform(0, 4, (5 * seconds, 3, 1))
    return (0.2 * np.sin(2 * np.pi * pitches * time).sum(axis=1) * np.exp(-8 * time)).ravel()


def write_music(folder, count, seconds=14):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        soundfile.write(folder / f"tune {number}.wav", tune(number, seconds), RATE)
    return folder


def exact_tool(folder, **changes):
    write(folder / "exact.py", EXACT)
    start = "-S {ConfigDir}/exact.py"
    steps = {step: f"{start} {step} {{source}}" for step in ("query", "delete")}
    steps |= {"store": f"{start} store {{sources}}", "clear": f"{start} clear"}
    return {"executable": PYTHON, **steps, **changes}
