"""Write three recordings of five clicks, each with its click log, and six of metronomes."""

from pathlib import Path

import numpy as np
import soundfile

RATE = 16000

rng = np.random.default_rng(0)
Path("recordings").mkdir(exist_ok=True)
for number in range(3):
    frames = RATE * np.arange(5) + rng.integers(0, RATE // 2, 5)
    samples = rng.normal(0, 0.001, 5 * RATE)
    samples[frames] = 0.5
    soundfile.write(f"recordings/dive_{number}.wav", samples, RATE)
    log = b"CLK1" + np.array([RATE, *frames], "<u4").tobytes()
    Path(f"recordings/dive_{number}.clk").write_bytes(log)

for tempo in (60, 96, 132):
    Path(f"metronomes/{tempo}").mkdir(parents=True, exist_ok=True)
    for name, decay_s in (("short", 0.005), ("long", 0.03)):
        since_beat = (np.arange(5 * RATE) / RATE) % (60 / tempo)
        samples = 0.2 * np.sin(2 * np.pi * 1000 * since_beat) * np.exp(-since_beat / decay_s)
        soundfile.write(f"metronomes/{tempo}/{name}.wav", samples, RATE)
