"""Keeping decoded sound at the times that its container gives it.

A recording may pause while its clock runs on, as a browser's or a video call's does. Joining the
decoded frames would then move every later event. Timestamps also jitter and drift, which must not
put clicks into sound that is whole. So only a sudden jump that lasts is followed.
"""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import count

import av

from earbench.audio.source import UndecodableError

# Less than one frame of Opus, AAC or MP3, and more than the rounding of any container's clock.
_LEAST_JUMP_S = 0.015
# The frames of these codecs vary in length, and writers differ about which moment they stamp.
_LEAST_JUMP_OF_UNEVEN_FRAMES_S = 0.04
# Ogg has one timestamp for each page, which encoders compute in slightly different ways.
_LEAST_JUMP_IN_OGG_S = 0.1
# Decoders and writers disagree about how much of a codec's delay the first timestamp counts.
_LARGEST_DELAY_S = 0.1
# A sound card's clock runs well within this share of the speed of the clock that stamps its frames.
_LARGEST_DRIFT = 0.001
# A jump must last for this long, or for this many frames.
_LASTING_S, _LASTING_FRAMES = 0.5, 64
_LONGEST_OVERLAP_S = 0.5
_MOST_SILENCE_S = 3600
# In a broadcast stream, a longer jump is a splice between two clocks as often as a pause.
_LONGEST_BROADCAST_GAP_S = 10
_BROADCASTS = ("mpegts", "mpeg")
# In other containers, FFmpeg makes the timestamps up from the sound.
_WITH_TIMESTAMPS = ("asf", "avi", "flac", "flv", "matroska", "mov", "ogg", "rm", "wv", *_BROADCASTS)


class Timeline:
    """Follows the timestamps of one stream. `require_whole` raises if its file is damaged."""

    def __init__(self, container: str, codec: str, require_whole: Callable[[], None]) -> None:
        # Where the next frame belongs, counted from the first.
        self.position_s = 0.0
        self.silence_s = self.overlap_s = 0.0
        self.first_jump_s: float | None = None
        self._container = container
        self._require_whole = require_whole
        self._is_uneven = codec == "vorbis" or codec.startswith("wma")
        self._least_jump_s = _LEAST_JUMP_OF_UNEVEN_FRAMES_S if self._is_uneven else _LEAST_JUMP_S
        if container == "ogg":
            self._least_jump_s = _LEAST_JUMP_IN_OGG_S

    def place(self, frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame | float]:
        """Yield the frames, and between them the seconds of silence to add or of sound to drop."""
        ahead: deque[av.AudioFrame] = deque()
        origin_s = first_stamp_s = None
        has_timestamps = self._container in _WITH_TIMESTAMPS
        for number in count():
            frame = ahead.popleft() if ahead else next(frames, None)
            if frame is None:
                return
            length_s = frame.samples / frame.sample_rate
            if has_timestamps and (stamp_s := frame.time) is not None:
                if origin_s is None or first_stamp_s is None:
                    origin_s, first_stamp_s = stamp_s - self.position_s, stamp_s
                    if stamp_s > _LARGEST_DELAY_S:
                        # The beginning of the sound may have been lost.
                        self._require_whole()
                error_s = stamp_s - origin_s - self.position_s
                if number == 1 and abs(error_s) < _LARGEST_DELAY_S:
                    origin_s += error_s
                elif abs(error_s) <= self._least_jump_s:
                    drift_s = _LARGEST_DRIFT * length_s
                    origin_s += drift_s if error_s > 0 else -drift_s
                elif jump_s := self._lasting(error_s, origin_s + length_s, ahead, frames):
                    if self._is_restart(jump_s, stamp_s - first_stamp_s):
                        origin_s += jump_s
                    elif jump_s > 0 or not self._is_uneven or jump_s < -_LONGEST_OVERLAP_S:
                        self._follow(jump_s)
                        yield jump_s
            self.position_s += length_s
            yield frame

    def damage(self) -> UndecodableError:
        """Return the error for damage at the present position."""
        return UndecodableError(f"it is damaged near {self.position_s:.0f} s")

    def _lasting(
        self,
        error_s: float,
        origin_s: float,
        ahead: deque[av.AudioFrame],
        frames: Iterator[av.AudioFrame],
    ) -> float:
        """Return the part of a timing error that the next frames share, or zero if it is small."""
        sign, least_s, passed_s = (1 if error_s > 0 else -1), abs(error_s), 0.0
        for index in range(_LASTING_FRAMES):
            if index == len(ahead):
                if (frame := next(frames, None)) is None:
                    # The last frame's time is often off by the padding that was trimmed from it.
                    return sign * least_s if index else 0.0
                ahead.append(frame)
            frame = ahead[index]
            if frame.time is not None:
                least_s = min(least_s, sign * (frame.time - origin_s - self.position_s - passed_s))
            if least_s <= self._least_jump_s:
                return 0.0
            passed_s += frame.samples / frame.sample_rate
            if passed_s >= _LASTING_S:
                break
        return sign * least_s

    def _is_restart(self, jump_s: float, since_first_s: float) -> bool:
        """Whether the clock starts again, as it does where two streams are joined."""
        if self._container == "ogg":
            return jump_s < 0
        is_back_at_start = abs(since_first_s) < _LARGEST_DELAY_S
        is_splice = self._container in _BROADCASTS and jump_s < -_LONGEST_OVERLAP_S
        return jump_s < 0 and (is_back_at_start or is_splice)

    def _follow(self, jump_s: float) -> None:
        self._require_whole()
        self.silence_s += max(jump_s, 0)
        self.overlap_s += max(-jump_s, 0)
        # An Ogg page's timestamp does not say where in the page the pause was.
        is_unclear = (
            self._container == "ogg"
            or (self._container in _BROADCASTS and jump_s > _LONGEST_BROADCAST_GAP_S)
            or jump_s < -_LONGEST_OVERLAP_S
            or self.silence_s > _MOST_SILENCE_S
        )
        if is_unclear:
            raise UndecodableError(
                f"its timestamps jump by {jump_s:+.1f} s near {self.position_s:.0f} s, so the "
                "times of later sounds are uncertain. Convert it to WAV or FLAC, and check that"
            )
        if self.first_jump_s is None:
            self.first_jump_s = self.position_s
        self.position_s += jump_s
