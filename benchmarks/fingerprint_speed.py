"""CPU time, memory and size of storing and querying, beside Olaf's in the same run.

python benchmarks/fingerprint_speed.py MUSIC
"""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import soundfile
from fingerprint_commands import Olaf, Program
from fingerprint_queries import make_queries, parser, split, write_16k_copy
from side_by_side import report, report_load

from earbench.audio import measure_audio, open_audio, read_audio
from earbench.fingerprint.analysis.downsample import downsampled

COLD_CLIPS, COLD_ROUNDS = 5, 9


def decoding_cpu_s(paths: list[Path]) -> float:
    """Time all that comes before fingerprinting: decoding, mixing down and resampling."""
    began = time.process_time()
    for path in paths:
        with open_audio(path) as stream:
            sum(map(len, downsampled(stream)))
    return time.process_time() - began


def medians(programs: list[Program], rounds: int, command: str, paths: list[Path]) -> list[float]:
    """Run the programs in turn, so that noise falls on all alike."""
    times: list[list[float]] = [[] for _ in programs]
    for _ in range(rounds):
        for program, taken in zip(programs, times, strict=True):
            if command == "store":
                program.empty()
            # Or whichever runs first would pay for fetching the files from the disk.
            for path in paths:
                path.read_bytes()
            taken.append(program.run(command, *paths).cpu_s)
    return list(map(statistics.median, times))


def compare(
    what: str, programs: list[Program], command: str, paths: list[Path], least: float
) -> None:
    """Report how many times faster than Olaf a command is."""
    seconds = sum(measure_audio(path).duration for path in paths)
    ours, *olaf = medians(programs, arguments.rounds, command, paths)
    figure = f"{seconds / ours:.0f}× real time, {decoding_cpu_s(paths) / ours:.0%} of it decoding"
    if olaf:
        figure += f"; Olaf {seconds / olaf[0]:.0f}×; ratio {olaf[0] / ours:.2f}"
        report(what, figure, f"at least {least}", olaf[0] / ours >= least)
    else:
        print(f"{what}: {figure}")


def ffmpeg_reads(path: Path) -> bool:
    """One file that FFmpeg refuses would end Olaf's whole batch."""
    words = ["ffmpeg", "-nostdin", "-i", str(path), "-t", "1", "-f", "null", "-"]
    return subprocess.run(words, capture_output=True).returncode == 0


options = parser(__doc__)
options.add_argument("--rounds", type=int, default=3, help="runs of each batch")
options.add_argument("--every", type=int, default=1, help="store only every Nth track")
options.add_argument("--store-only", action="store_true", help="stop after the index's size")
arguments = options.parse_args()
report_load()
with tempfile.TemporaryDirectory() as temporary:
    folder = Path(temporary)
    ours, olaf = Program(folder / "ours"), Olaf.find(folder / "olaf")
    programs = [ours, olaf] if olaf else [ours]
    stored = split(arguments.music, arguments.seed)[0][:: arguments.every]
    vorbis = [path for path in stored if path.suffix == ".ogg" and (not olaf or ffmpeg_reads(path))]
    wavs = [folder / f"{track.stem}.wav" for track in stored]
    hours = sum(map(write_16k_copy, stored, wavs)) / 3600
    ours.run("store", wavs[0])  # compiles the bytecode
    ours.run("store", vorbis[0])

    compare(f"store {len(vorbis)} Vorbis files", programs, "store", vorbis, 1.8)
    walls: dict[int, list[float]] = {1: [], 2: []}
    for threads in [1, 2] * arguments.rounds:
        ours.empty()
        walls[threads].append(ours.run("store", *vorbis, threads=threads).wall_s)
    gain = min(walls[1]) / min(walls[2])
    report("two cores against one, best wall times", f"{gain:.2f}×", "at least 1.7×", gain >= 1.7)
    compare(f"store {hours:.1f} hours of 16 kHz WAV", programs, "store", wavs, 4.5)
    sizes = [program.index_bytes() / 1e6 / hours for program in programs]
    figure = f"{sizes[0]:.2f} MB an hour" + (f"; Olaf {sizes[1]:.1f}" if olaf else "")
    report("index", figure, "at most 0.7", sizes[0] <= 0.7)
    if arguments.store_only:
        raise SystemExit

    queries = make_queries(
        arguments.music, arguments.keep or folder, arguments.queries, arguments.seed
    )
    # 17 shares no factor with the number of conditions, so all of them take their turn.
    taken = queries[::17]
    positives = [query.path for query in taken if query.track in stored]
    batch = positives + [query.path for query in taken if not query.is_stored][: len(positives)]
    compare(f"{len(batch)} queries, half of them negatives", programs, "query", batch, 6)

    # Music that repeats itself has more places to weigh, so the clips are of several tracks.
    colds = []
    for track in vorbis[:: max(1, len(vorbis) // COLD_CLIPS)][:COLD_CLIPS]:
        clip, audio = folder / "clip.wav", read_audio(track, mono=False)
        rate = audio.sample_rate
        soundfile.write(clip, audio.samples[5 * rate : 25 * rate], rate)
        colds.append(medians(programs, COLD_ROUNDS, "query", [clip]))
    cold, *olaf_cold = map(statistics.median, zip(*colds, strict=True))
    for other in olaf_cold:
        figure = f"{cold * 1000:.0f} ms; Olaf {other * 1000:.0f} ms; ratio {cold / other:.2f}"
        figure += f"; by clip {', '.join(f'{one / theirs:.2f}' for one, theirs in colds)}"
        report("one cold 20 s query", figure, "at most 1.5", cold <= 1.5 * other)
    peak = ours.peak_mb("query", clip)
    report("its memory", f"{peak:.0f} MB in {cold * 1000:.0f} ms", "at most 70 MB", peak <= 70)

    long = folder / "ten-hours.wav"
    with soundfile.SoundFile(long, "w", 16000, 1, "PCM_16") as file:
        while file.frames < 10 * 3600 * 16000:
            for wav in wavs:
                file.write(soundfile.read(wav, 10 * 3600 * 16000 - file.frames, dtype="int16")[0])
    peak = ours.peak_mb("store", long)
    report("storing ten hours", f"{peak:.0f} MB", "at most 150 MB", peak <= 150)
