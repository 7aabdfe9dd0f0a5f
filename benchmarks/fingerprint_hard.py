"""How often the right track comes first under speech, in a room, in a second, or much changed.

python benchmarks/fingerprint_hard.py MUSIC SPEECH [--tools earbench olaf panako audfprint]

With --other-music, earbench's figures are taken again among synthetic distractors made of it.
"""

import tempfile
from pathlib import Path

from fingerprint_commands import Olaf, Peer, Program, judge
from fingerprint_distractors import TRACK_S, add_distractors
from fingerprint_queries import Query, parser, split, write_16k_copy
from fingerprint_scenes import SCENES, make_scenes
from side_by_side import report

TOOLS = ["earbench", "olaf", "panako", "audfprint"]


def find(tool: str, folder: Path) -> Program | None:
    """Return a tool with an empty index, unless it is absent."""
    if tool == "earbench":
        return Program(folder)
    return Olaf.find(folder) if tool == "olaf" else Peer.find(folder, tool)


def measure(title: str, program: Program, queries: list[Query]) -> tuple[dict[str, float], float]:
    """Print each scene's outcomes. Return the shares found, and that of wrong answers."""
    answers, cost = program.answers(queries)
    counts = judge(queries, answers)
    print(f"{title}: {cost.cpu_s / len(queries) * 1000:.0f} ms a query")
    found = {}
    for name, outcomes in counts.items():
        found[name] = (outcomes["found"] + outcomes["wrong place"]) / arguments.queries
        print(f"  {name}: {found[name]:.3f}; {dict(outcomes)}")
    wrong, alarms, shared = (
        sum(outcomes[kind] for outcomes in counts.values())
        for kind in ("wrong track", "false alarm", "shared sound")
    )
    share = (wrong + alarms + shared) / len(queries)
    print(
        f"  wrong answers: {share:.2%} of {len(queries)}; {wrong} wrong tracks, {alarms} false "
        f"alarms, and {shared} negatives that hold a stored track's recorded sound"
    )
    return found, share


options = parser(__doc__)
options.add_argument("speech", type=Path, help="a folder of recordings of speech")
options.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS)
options.add_argument("--other-music", type=Path, help="a folder of tracks unrelated to MUSIC")
options.add_argument("--hours", type=int, nargs="+", default=[100, 5000], help="of distractors")
arguments = options.parse_args()
with tempfile.TemporaryDirectory() as temporary:
    folder = Path(temporary)
    stored, others = split(arguments.music, arguments.seed)
    kept, count, seed = arguments.keep or folder, arguments.queries, arguments.seed
    queries = make_scenes(arguments.music, arguments.speech, kept, count, seed)
    # Not every peer reads Opus, and all resample to this rate or less.
    wavs = [folder / f"{track.stem}.wav" for track in stored]
    hours = sum(map(write_16k_copy, stored, wavs)) / 3600
    print(f"{len(stored)} tracks stored ({hours:.1f} hours), {len(others)} left out")
    for tool in arguments.tools:
        if (program := find(tool, folder / tool)) is None:
            continue
        program.run("store", *wavs)
        found, wrong = measure(tool, program, queries)
        if tool != "earbench":
            continue
        for name, scene in SCENES.items():
            target = f"at least {scene.target}"
            report(name, f"{found[name]:.3f}", target, found[name] >= scene.target)
        report("wrong answers", f"{wrong:.2%}", "at most 0.5%", wrong <= 0.005)
        added = 0
        for hours in sorted(arguments.hours) if arguments.other_music else []:
            models = [track for part in split(arguments.other_music, 0) for track in part]
            add_distractors(program.index, models, range(added, added := hours * 3600 // TRACK_S))
            among, _ = measure(f"earbench among {hours} hours", program, queries)
            fall = max(found[name] - among[name] for name in SCENES)
            if hours <= 100:
                report("the largest fall", f"{fall * 100:.1f} points", "at most 5", fall <= 0.0501)
