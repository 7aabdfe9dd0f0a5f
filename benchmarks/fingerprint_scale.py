"""5,000 hours beside 5: store rate, query time, recall, false alarms, and the cost of dedup.

python benchmarks/fingerprint_scale.py MUSIC OTHER_MUSIC SPEECH

The real tracks of MUSIC lie among synthetic distractors that are made of the peaks of OTHER_MUSIC.
It takes about 7 GB of temporary space.
"""

import shutil
import tempfile
import time
from pathlib import Path

from fingerprint_commands import Program, judge, report_false_alarms
from fingerprint_distractors import TRACK_S, add_distractors
from fingerprint_queries import TARGETS, make_queries, parser, split, write_16k_copy
from fingerprint_scenes import make_scenes, measure_scenes
from side_by_side import report, report_load

from earbench.fingerprint import Index

DEDUP_TRACKS = 50_000

options = parser(__doc__)
options.add_argument("other_music", type=Path, help="a folder of tracks unrelated to MUSIC")
options.add_argument("speech", type=Path, help="a folder of recordings of speech")
options.add_argument("--hours", type=int, default=5000)
options.add_argument("--dedup-sample", type=int, default=1000, help="tracks to compare")
arguments = options.parse_args()
report_load()
with tempfile.TemporaryDirectory() as temporary:
    folder = Path(temporary)
    stored, _ = split(arguments.music, arguments.seed)
    count = arguments.queries
    queries = make_queries(arguments.music, arguments.keep or folder, count, arguments.seed)
    # WAV is the quickest to store, so it leaves the index's own cost the most to show.
    wavs = [folder / f"{track.stem}.wav" for track in stored]
    hours = sum(map(write_16k_copy, stored, wavs)) / 3600
    small, large = Program(folder / "small"), Program(folder / "large")
    models = [track for part in split(arguments.other_music, 0) for track in part]
    distractors = arguments.hours * 3600 // TRACK_S
    first = min(DEDUP_TRACKS, distractors)
    began = time.process_time()
    add_distractors(large.index, models, range(first))
    filling_s = time.process_time() - began

    sample = [f"distractor {number}" for number in range(0, first, first // arguments.dedup_sample)]
    with Index(large.index) as index:
        began = time.process_time()
        found = index.duplicates(sample)
        each_s = (time.process_time() - began) / len(sample)
    print(
        f"dedup of {len(sample)} among {first} tracks of {TRACK_S} s: {each_s * 1000:.0f} ms each, "
        f"so {each_s * first / 60:.0f} CPU minutes for all; {len(found.groups)} groups and "
        f"{len(found.overlaps)} overlaps"
    )

    began = time.process_time()
    add_distractors(large.index, models, range(first, distractors))
    filling_s += time.process_time() - began
    small.run("store", wavs[0])  # compiles the bytecode
    shutil.rmtree(small.index)
    small_s, large_s = (program.run("store", *wavs).cpu_s for program in (small, large))
    # One store may happen to merge little, so it also bears its share of all earlier merges.
    ratio = (large_s + filling_s * hours / arguments.hours) / small_s
    report(f"storing {hours:.1f} hours", f"{ratio:.2f}× the time", "at most 1.5×", ratio <= 1.5)
    print(f"index: {large.index_bytes() / 1e6 / (arguments.hours + hours):.2f} MB an hour")

    (small_answers, small_cost), (large_answers, large_cost) = (
        program.answers(queries) for program in (small, large)
    )
    ratio = large_cost.cpu_s / small_cost.cpu_s
    each = [f"{cost.cpu_s / len(queries) * 1000:.1f} ms" for cost in (large_cost, small_cost)]
    report("a query", f"{each[0]} against {each[1]}, {ratio:.2f}×", "at most 5×", ratio <= 5)
    before, after = judge(queries, small_answers), judge(queries, large_answers)
    for condition in TARGETS:
        found_before, found_after = (counts[condition]["found"] for counts in (before, after))
        figure = f"{found_after / count:.1%} against {found_before / count:.1%}"
        report(condition, figure, "within 2 points", found_before - found_after <= 0.02 * count)
    report_false_alarms(after)
    kept = arguments.keep or folder
    scenes = make_scenes(arguments.music, arguments.speech, kept, count, arguments.seed)
    measure_scenes(f"hard scenes among {arguments.hours} hours", large, scenes)
