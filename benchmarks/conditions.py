"""Making a 10 s query costs no more CPU than a sox process that does the same.

Both sides read a 16-bit WAV excerpt, change it, and write a 16-bit WAV without dither. A codec
is a trip there and back. sox has no Opus or AAC, so ffmpeg stands in for those. Our side runs in
a process that has done its imports, as it does in a run.

With --memory, it measures instead the peak memory of each condition on an hour of audio.
"""

import argparse
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

from earbench.audio import Audio, read_audio
from earbench.conditions import parse_conditions, write_audio

QUERY_S = 10
RATE = 44100
MOST_COPIES = 3.5
SOX = "sox -V0 -D"
FFMPEG = "ffmpeg -v error -nostdin -y -i"
BANDS = " ".join(f"0.005,0.1_-47,-47,0,-35 {crossover}" for crossover in (100, 400, 1600, 6400, ""))
EFFECTS = {
    "clean": "",
    "flanger": "flanger",
    "bandpass": "band 2000",
    "chorus": "chorus 0.7 0.9 55 0.4 0.25 2 -t",
    "echo": "echo 0.8 0.9 500 0.3",
    "tremolo": "tremolo 8",
    "speed:factor=1.05": "speed 1.05",
    "tempo:factor=1.05": "tempo 1.05",
    "pitch:cents=100": "pitch 100",
    "fm_radio": f"mcompand {BANDS} sinc -15500",
    "gain:db=-20": "gain -20",
    "clip:level_db=-12": "gain 12 gain -12",
    "lowpass:cutoff_hz=4000": "sinc -4000",
    "highpass:cutoff_hz=1000": "sinc 1000",
    "resample:rate_hz=8000": "rate 8000",
    "noise": "synth whitenoise mix",
    "noise:color=pink": "synth pinknoise mix",
    "reverb": "reverb",
}
PEERS = {
    **{text: [f"{SOX} in.wav out.wav {effect}"] for text, effect in EFFECTS.items()},
    "noise:file=noise.wav": [f"{SOX} -m in.wav noise.wav out.wav"],
    "mp3:kbps=32": [f"{SOX} in.wav -C 32 x.mp3", f"{SOX} x.mp3 out.wav"],
    "mp3:kbps=128": [f"{SOX} in.wav -C 128 x.mp3", f"{SOX} x.mp3 out.wav"],
    "gsm": [
        f"{SOX} in.wav -r 8000 -t gsm x.gsm",
        f"{SOX} -c CHANNELS x.gsm -b 16 -r {RATE} out.wav",
    ],
    "opus:kbps=32": [
        f"{FFMPEG} in.wav -b:a 32k -vbr constrained x.opus",
        f"{FFMPEG} x.opus out.wav",
    ],
    "aac:kbps=32": [f"{FFMPEG} in.wav -b:a 32k x.m4a", f"{FFMPEG} x.m4a out.wav"],
}


def our_cpu(condition, folder, seed):
    began = time.process_time()
    audio = read_audio(folder / "in.wav", mono=False)
    write_audio(condition.apply(audio, seed=seed).audio, folder / "ours.wav")
    return time.process_time() - began


def peer_cpu(commands, folder, channels):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    for command in commands:
        words = command.replace("CHANNELS", str(channels)).split()
        subprocess.run([word.replace("_", " ") for word in words], cwd=folder, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare_speed(music, folder, texts, repeat):
    for channels in (1, 2):
        excerpt = music[:, [0, -1][:channels]]
        write_audio(Audio(excerpt, RATE), folder / "in.wav")
        write_audio(Audio(excerpt[::-1], RATE), folder / "noise.wav")
        for text in texts:
            peer = PEERS[text][0].split()[0]
            if not shutil.which(peer):
                print(f"{text}: not measured, since {peer} is not on PATH")
                continue
            (condition,) = parse_conditions(text, folder=folder)
            rounds = [
                (our_cpu(condition, folder, seed), peer_cpu(PEERS[text], folder, channels))
                for seed in range(repeat + 1)
            ]
            ours, theirs = map(statistics.median, zip(*rounds[1:], strict=True))
            print(
                f"{text:24} {channels} ch: {ours * 1000:6.1f} ms, {peer:6} {theirs * 1000:6.1f} ms,"
                f" ratio {ours / theirs:.2f} (target 1): {'met' if ours <= theirs else 'missed'}",
                flush=True,
            )


def measure_memory(music, folder, texts):
    write_audio(Audio(music, RATE), folder / "noise.wav")
    hour = Audio(np.tile(music[:, 0], 3600 // QUERY_S), RATE)
    for text in texts:
        (condition,) = parse_conditions(text, folder=folder)
        tracemalloc.start()
        write_audio(condition.apply(hour, seed=0).audio, folder / "ours.wav")
        copies = 1 + tracemalloc.get_traced_memory()[1] / hour.samples.nbytes
        tracemalloc.stop()
        print(
            f"{text:24} {copies:.2f} × the audio, itself included (target {MOST_COPIES}): "
            f"{'met' if copies <= MOST_COPIES else 'missed'}",
            flush=True,
        )


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("track", type=Path, help="music of 10 s or more")
    options.add_argument("--repeat", type=int, default=9)
    options.add_argument("--only", default="", help="conditions that start so")
    options.add_argument("--memory", action="store_true")
    given = options.parse_args()
    track = read_audio(given.track, sample_rate=RATE, mono=False).samples
    start = (len(track) - QUERY_S * RATE) // 2
    if start < 0:
        raise SystemExit(f"{given.track} is shorter than {QUERY_S} s")
    music = track[start : start + QUERY_S * RATE]
    texts = [text for text in PEERS if text.startswith(given.only)]
    with tempfile.TemporaryDirectory() as scratch:
        if given.memory:
            measure_memory(music, Path(scratch), texts)
        else:
            compare_speed(music, Path(scratch), texts, given.repeat)


if __name__ == "__main__":
    main()
