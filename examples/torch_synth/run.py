"""Train a small PyTorch model, export it, render with it and evaluate it.

    pip install ".[synth,torch]"
    python examples/torch_synth/run.py [FOLDER]

Everything is written in FOLDER, by default torch_synth_output. Each earbench command is printed
before it runs, so it can be repeated there with a model of your own. The checkpoints early.pt and
late.pt are for docs/tutorials/synthesizers.md.
"""

import os

# So small a model is only slowed down by more threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile
import torch
from model import RATE, melody, train

COMMANDS = [
    "render synth.ts references reconstructions",
    "pitch references reconstructions --pitch pyin",
    "loudness references reconstructions",
    "timbre references reconstructions",
    "distance references reconstructions --align",
    "latency synth.ts --block-size 256 --iterations 5 --lengths 4096 --decibels 0",
]


def main():
    folder = Path(sys.argv[1] if sys.argv[1:] else "torch_synth_output")
    (folder / "references").mkdir(parents=True, exist_ok=True)

    print("Training...", flush=True)
    for name, steps in (("early", 12), ("late", 150)):
        model = train(steps)
        torch.save(model.state_dict(), folder / f"{name}.pt")
    torch.jit.script(model).save(folder / "synth.ts")

    # Melodies that the model has not heard.
    rng = np.random.default_rng(1)
    for number in range(8):
        soundfile.write(folder / "references" / f"melody{number}.wav", melody(rng, 5, 0.4), RATE)

    for command in COMMANDS:
        print(f"\n$ earbench {command}", flush=True)
        subprocess.run([sys.executable, "-m", "earbench", *command.split()], cwd=folder, check=True)


if __name__ == "__main__":
    main()
