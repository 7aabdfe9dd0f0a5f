"""Finding out why a program failed on a batch: some of the recordings, or the program itself.

A batch that fails is halved until the recordings at fault stand alone. That would take many starts
for a program that works on nothing, so before any part has succeeded, a few recordings are tried
alone. If they fail in the very same way as a recording known to be sound, the program cannot start.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from earbench.runs import Problem
from earbench.tools.tool import Clip, Output

# Starts the program once. Also says whether fewer clips might fare differently.
Start = Callable[[list[Clip]], tuple[list[Output], bool]]

# A program that fails on this many recordings alone, and manages none, is not tried on the rest.
_MOST_TRIED_ALONE = 8
# So many must fail in the same way, where no test recording can be tried.
_ENOUGH_WITHOUT_CONTROL = 3
_CONTROL_S = 10
# Temporary folders, times and process numbers differ from one start to the next.
_VARYING = re.compile(r"/\S*/|0x[0-9a-f]+|\d+")


@dataclass
class History:
    """What earlier batches have shown of one program on one target."""

    has_succeeded: bool = False
    # Why it cannot start, and the kinds of recording that this was shown for.
    verdict: Output | None = None
    kinds: set[object] = field(default_factory=set)


def run_halving(
    clips: Sequence[Clip],
    start: Start,
    history: History,
    control: Callable[[Clip], Output] | None = None,
) -> list[Output]:
    """Return an output for each clip, from as few starts as will tell which of them fail.

    `control` runs the program on a test recording that resembles a clip.
    """
    if history.verdict and not history.has_succeeded and set(map(_kind, clips)) <= history.kinds:
        return [history.verdict] * len(clips)
    outputs: dict[Clip, Output] = {}

    def attempt(batch: list[Clip]) -> list[list[Clip]]:
        """Start on a batch, and return its halves, last first, if they are to be tried."""
        made, may_differ = start(batch)
        outputs.update(zip(batch, made, strict=True))
        has_failed = all(map(_is_broken, made))
        history.has_succeeded |= not has_failed
        return _halves(batch) if has_failed and may_differ and len(batch) > 1 else []

    distinct = list(dict.fromkeys(clips))
    pending = attempt(distinct) if distinct else []
    if pending:
        whole_batch = outputs[distinct[0]]
        pending += attempt(pending.pop())
        alone: dict[Clip, Output] = {}
        if all(map(_is_broken, outputs.values())):
            if verdict := _try_alone(distinct, start, history, control, alone, whole_batch):
                return [verdict] * len(clips)
            outputs |= alone
            if all(map(_is_broken, alone.values())):
                return [alone.get(clip) or _untried(whole_batch, len(alone)) for clip in clips]
        pending = [[clip for clip in batch if clip not in alone] for batch in pending]
    while pending:
        if batch := pending.pop():
            pending += attempt(batch)
    return [outputs[clip] for clip in clips]


def write_control(like: Clip, folder: str) -> Clip:
    """Write a plain WAV file of quiet noise, with a clip's rate and channels."""
    import numpy as np
    import soundfile

    rate, channels = like.layout[0] or 44100, like.layout[1] or 1
    path = Path(folder, "earbench-test-recording.wav")
    noise = np.random.default_rng(0).uniform(-0.1, 0.1, (_CONTROL_S * rate, channels))
    soundfile.write(path, noise, rate, subtype="PCM_16")
    return Clip(path, _CONTROL_S, is_temporary=True)


def _try_alone(
    clips: list[Clip],
    start: Start,
    history: History,
    control: Callable[[Clip], Output] | None,
    alone: dict[Clip, Output],
    whole_batch: Output,
) -> Output | None:
    """Fill `alone` until a clip succeeds. If the program cannot start, return why."""
    kinds = set(map(_kind, clips))
    enough = max(len(kinds), 1 if control else _ENOUGH_WITHOUT_CONTROL)
    for clip in _varied(clips):
        [output], _ = start([clip])
        alone[clip] = output
        if not output.error or not _is_broken(output):
            history.has_succeeded = True
            return None
        if history.has_succeeded or len(alone) != enough:
            continue
        symptoms = {_symptom(tried) for tried in (whole_batch, *alone.values())}
        if len(symptoms) > 1:
            continue
        # A program that names the recording may have got as far as reading it.
        is_named = clip.path.name in output.error.stderr
        if _symptom(control(clip)) in symptoms if control else not is_named:
            message = f"{output.error.message} It fails in this way whatever it is given."
            problem = replace(output.error, message=message, cannot_start=True)
            history.verdict = Output(command=output.command, error=problem)
            history.kinds |= kinds
            return history.verdict
    return None


def _is_broken(output: Output) -> bool:
    return output.error is not None and output.error.blame == "tool"


def _halves(batch: list[Clip]) -> list[list[Clip]]:
    return [batch[len(batch) // 2 :], batch[: len(batch) // 2]]


def _kind(clip: Clip) -> object:
    """A program may read one format or sample rate, and not another."""
    return clip.path.suffix.lower(), clip.layout


def _varied(clips: list[Clip]) -> list[Clip]:
    """Choose clips to try alone: one of middling length of each kind, then from end to end."""
    by_kind: dict[object, list[Clip]] = {}
    for clip in sorted(clips, key=lambda clip: clip.duration):
        by_kind.setdefault(_kind(clip), []).append(clip)
    typical = [alike[len(alike) // 2] for alike in by_kind.values()]
    eighths = (8, 0, 2, 6, 3, 5, 1, 7, 4)
    spread = [clips[(len(clips) - 1) * eighth // 8] for eighth in eighths]
    return list(dict.fromkeys([*typical, *spread]))[: max(_MOST_TRIED_ALONE, len(typical))]


def _symptom(output: Output) -> tuple[str, str] | None:
    """Return what two failures share if they have one cause."""
    if not output.error:
        return None
    message = "timed out" if output.error.timed_out else output.error.message
    last_line = output.error.stderr.rpartition("\n")[2]
    return message, _VARYING.sub("", last_line)


def _untried(whole_batch: Output, tried: int) -> Output:
    assert whole_batch.error
    message = (
        f"{whole_batch.error.message} It also failed on each of {tried} recordings alone, so it "
        "was not tried on the others."
    )
    problem = Problem(whole_batch.error.blame, message, whole_batch.error.stderr, cannot_start=True)
    return Output(command=whole_batch.command, error=problem)
