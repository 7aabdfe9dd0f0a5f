"""Making the audio that a tool is given: an excerpt of a recording, under a condition."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from earbench.audio import Audio
from earbench.runner.case import Case
from earbench.runner.recordings import Recordings
from earbench.targets.target import Target
from earbench.tools.identifiers.references import as_printed
from earbench.tools.tool import Clip

if TYPE_CHECKING:
    from earbench.conditions import Degraded

_KEPT_SUFFIXES = (".wav", ".flac", ".aif", ".aiff")
_NOTABLE_DB = 3
_TURNED_DOWN = "some conditions went past full scale, so that audio was turned down as a whole."


class Staged(NamedTuple):
    """A temporary recording, and the way from its times and frequencies back to the source's."""

    clip: Clip
    way_back: "Degraded | None" = None
    warnings: tuple[str, ...] = ()


def stage(case: Case, recordings: Recordings, target: Target, files: ExitStack) -> Staged:
    """Write a case's audio, which is removed when `files` closes.

    It has its recording's name, unless the case is anonymous.
    """
    from earbench.conditions import Condition
    from earbench.conditions.writing import depth_in, write_temporary_audio

    degraded = (case.change or Condition()).apply(recordings.sound(case), seed=case.seed)
    folder = target.make_folder()
    files.callback(target.remove, folder)
    suffix, depth = case.path.suffix.lower(), degraded.audio.depth
    keeps_name = suffix in _KEPT_SUFFIXES and depth_in(suffix, depth) is depth and not case.excerpt
    # Never digits alone, which Panako would take for the number of a stored track.
    stem = f"query-{case.id}" if case.is_anonymous else case.path.stem
    path = Path(folder, as_printed(case.path.name if keeps_name else f"{stem}.wav"))
    turned_down_db = write_temporary_audio(degraded.audio, path)
    warnings = degraded.notes
    # Music is mastered to full scale, and identifiers do not go by level.
    if turned_down_db > _NOTABLE_DB and not case.excerpt:
        warnings += (_TURNED_DOWN,)
    # Only the mapping is kept, as a batch may have a thousand of these.
    no_sound = Audio(degraded.audio.samples[:0].copy(), degraded.audio.sample_rate)
    is_moved = (degraded.time_scale, degraded.frequency_scale, degraded.delay) != (1, 1, 0)
    original = None if is_moved or case.excerpt else case.path
    clip = Clip(path, degraded.audio.duration, is_temporary=True, original=original)
    return Staged(clip, replace(degraded, audio=no_sound), warnings)
