"""How sounds are analysed, and their features, each made once and perhaps kept on disk."""

import io
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from earbench.core.events import Floats
from earbench.errors import EarbenchError, require_extra, suggest
from earbench.support.cache import Cache, data_digest
from earbench.support.dependencies.states import own_version
from earbench.synth import levels
from earbench.synth.sound import Sound
from earbench.synth.textures import texture_windows

TRACKERS = ("crepe", "pyin", "swift")

_NEEDS = {"crepe": "numba", "pyin": "numba", "swift": "swift_f0"}
_Maker = Callable[[], tuple[Any, ...]]


class UserCode(Protocol):
    """Loads functions by name, each in a process of its own."""

    def apply(self, name: str, call: Callable[[Any], Any], duration: float) -> Any:
        """Return `call(function)`, in the time that `duration` seconds of audio are allowed."""
        ...


@dataclass(frozen=True)
class Analysis:
    """The choices that features and scores depend on."""

    tracker: str = "pyin"
    # nas-eval's CREPE gate and decoder, and its pYIN frame at any rate.
    legacy: bool = False
    # Take the output's delay out before comparing waveforms.
    align: bool = True
    # The seed of CREPE's dither, if any is wanted.
    dither: int | None = None
    device: str = "cpu"
    weights: Path | None = None
    # Where the features of files are kept.
    cache: Cache | None = None
    # Where what is too large for a pair's result is kept.
    kept: Cache | None = None
    # Runs the measures and embeddings that are not earbench's own.
    user_code: UserCode | None = None
    seed: int = 0


class Track(NamedTuple):
    """A value for each frame, and the seconds from one to the next."""

    values: Floats
    period_s: float


def require_tracker(tracker: str) -> None:
    """Refuse a tracker that is unknown, or whose package is not installed."""
    if tracker not in TRACKERS:
        raise EarbenchError(f"There is no pitch tracker {tracker!r}. {suggest(tracker, TRACKERS)}")
    require_extra(f"The pitch tracker {tracker}", "synth", _NEEDS[tracker])


def tracker_definition(analysis: Analysis) -> str:
    """Name exactly what tracks pitch, for the results."""
    if analysis.tracker == "swift":
        from importlib.metadata import version

        return f"SwiftF0 (swift-f0 {version('swift-f0')})"
    if analysis.tracker == "pyin":
        frame = "2048 samples" if analysis.legacy else "2048 samples for each 48 kHz begun"
        return f"pYIN as in librosa 0.11, with frames of {frame}"
    decoding = "nas-eval's gate and decoder" if analysis.legacy else "a level gate"
    dither = "no dither" if analysis.dither is None else f"dither seed {analysis.dither}"
    return f"CREPE (full), with {decoding} and {dither}"


def pitch_track(sound: Sound, analysis: Analysis) -> Track:
    """Return MIDI numbers, with 0 for unvoiced frames."""

    def track() -> tuple[Floats, float]:
        if analysis.tracker == "swift":
            from earbench.synth.pitch.swift import swift_track

            return swift_track(sound)
        if analysis.tracker == "pyin":
            from earbench.synth.pitch.pyin import pyin_track

            return pyin_track(sound, fixed_frame=analysis.legacy)
        from earbench.synth.nas_eval.crepe import decode
        from earbench.synth.pitch.crepe import crepe_track, load_network

        network = load_network(analysis.weights, analysis.device)
        return crepe_track(sound, network, decode if analysis.legacy else None, analysis.dither)

    name = f"{tracker_definition(analysis)} on {analysis.device}"
    values, period_s = _kept(sound, name, analysis, track)
    return Track(values, float(period_s))


def loudness_track(sound: Sound, analysis: Analysis) -> Track:
    """Return the A-weighted level of each frame."""
    (values,) = _kept(sound, "loudness", analysis, lambda: (levels.loudness_track(sound),))
    return Track(values, levels.HOP / sound.sample_rate)


def lufs(sound: Sound, analysis: Analysis) -> float:
    """Return the integrated loudness."""
    return float(_kept(sound, "lufs", analysis, lambda: (levels.integrated_lufs(sound),))[0])


def textures(sound: Sound, analysis: Analysis) -> Floats:
    """Return the texture windows."""
    return np.asarray(_kept(sound, "texture", analysis, lambda: (texture_windows(sound),))[0])


def _kept(sound: Sound, name: str, analysis: Analysis, make: _Maker) -> tuple[Any, ...]:
    """Return the arrays of a feature: from the sound, from the cache, or newly made."""
    if name not in sound.features:
        cache = analysis.cache if sound.recording.path else None
        sound.features[name] = _from_cache(cache, sound, name, make) if cache else make()
    return sound.features[name]


def _from_cache(cache: Cache, sound: Sound, name: str, make: _Maker) -> tuple[Any, ...]:
    view = sound.sample_rate, sound.channel, sound.start, sound.length
    key = data_digest(sound.recording.digest, view, name, own_version())
    with (
        suppress(OSError, ValueError, EOFError, zipfile.BadZipFile),
        np.load(io.BytesIO(cache.path(key, ".npz").read_bytes())) as kept,
    ):
        return tuple(kept.values())
    arrays, content = make(), io.BytesIO()
    np.savez(content, *arrays)
    if sound.recording.is_unchanged:
        cache.write(key, ".npz", content.getvalue())
    return arrays
