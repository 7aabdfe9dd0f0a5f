"""Write three recordings of five clicks, each with its click log."""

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
