"""How often the right track comes first under speech, in a room, in a second, or much changed.

python benchmarks/fingerprint_hard.py MUSIC SPEECH [--tools earbench listener olaf panako audfprint]

With --other-music, earbench's figures are taken again among 100 hours of distractors made of it.
"""

import os
import tempfile
from pathlib import Path

from fingerprint_commands import Answers, Cost, Olaf, Peer, Program
from fingerprint_distractors import TRACK_S, add_distractors
from fingerprint_queries import Query, parser, split, write_16k_copy
from fingerprint_scenes import SCENES, make_scenes, measure_scenes
from listener_kit import Kit
from side_by_side import report

TOOLS = ["earbench", "listener", "olaf", "panako", "audfprint"]


class Listener(Program):
    """The C listener, with all that the package has stored in one kit."""

    def answers(self, queries: list[Query]) -> tuple[Answers, Cost]:
        """Run each query by itself."""
        kit, began = Kit(self.index, self.folder / "kit"), os.times()
        answers, ended = kit.answers(query.path for query in queries), os.times()
        return answers, Cost(sum(ended[:4]) - sum(began[:4]), ended.elapsed - began.elapsed, "")


def find(tool: str, folder: Path) -> Program | None:
    """Return a tool with an empty index, unless it is absent."""
    if tool == "earbench":
        return Program(folder)
    if tool == "listener":
        return Listener(folder)
    return Olaf.find(folder) if tool == "olaf" else Peer.find(folder, tool)


options = parser(__doc__)
options.add_argument("speech", type=Path, help="a folder of recordings of speech")
options.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS)
options.add_argument("--other-music", type=Path, help="a folder of tracks unrelated to MUSIC")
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
        found, wrong = measure_scenes(tool, program, queries)
        if tool != "earbench":
            continue
        for name, scene in SCENES.items():
            target = f"at least {scene.target}"
            report(name, f"{found[name]:.3f}", target, found[name] >= scene.target)
        report("wrong answers", f"{wrong:.2%}", "at most 0.5%", wrong <= 0.005)
        if arguments.other_music:
            models = [track for part in split(arguments.other_music, 0) for track in part]
            add_distractors(program.index, models, range(100 * 3600 // TRACK_S))
            among, _ = measure_scenes("earbench among 100 hours", program, queries)
            fall = round(100 * max(found[name] - among[name] for name in SCENES), 1)
            report("the largest fall", f"{fall} points", "at most 5", fall <= 5)
