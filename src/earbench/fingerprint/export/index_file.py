"""Writing `index.bin`, the flat index that the listener reads in place.

The file is a header and four tables, which `kit/listener/index.c` describes and reads. It holds
each track's peaks, and pairs of neighbouring peaks sorted so that a query's pair finds its like.
"""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earbench.errors import EarbenchError
from earbench.fingerprint.analysis.hashes import strongest_partners
from earbench.fingerprint.analysis.peaks import FRAMES_PER_S, PITCH_STEPS, Peaks
from earbench.fingerprint.arrays import Ints

MAGIC = b"EBLISTEN"
# Raise it, here and in the listener, if the layout or the meaning of anything in it changes.
VERSION = 1

# A peak's frame and a peak's number each have three bytes.
_FIELD_BITS = 24
_PEAK = np.dtype([("frame_and_level", "<u4"), ("pitch", "<u2")])
# `search.c` has this too, and the limits within which `strongest_partners` chooses.
_INTERVAL_CELL = 16
# Each peak is paired with so many of the strongest that follow it.
_PARTNERS = 2


@dataclass(frozen=True)
class NamedPeaks:
    """A track as the listener knows it. `duration` is in seconds."""

    name: str
    duration: float
    peaks: Peaks


def index_file(tracks: Sequence[NamedPeaks]) -> bytes:
    """Return the content of `index.bin`, which depends on nothing but the tracks."""
    _require_fit(tracks)
    peaks = Peaks.join([track.peaks for track in tracks])
    packed = np.empty(len(peaks), _PEAK)
    levels = peaks.level.astype(np.uint32) << _FIELD_BITS
    packed["frame_and_level"], packed["pitch"] = peaks.time.astype(np.uint32) | levels, peaks.pitch

    rows, names, first_peak = bytearray(), bytearray(), 0
    pairs: list[Ints] = [np.empty((2, 0), np.int64)]
    for track in tracks:
        rows += struct.pack("<3I", first_peak, round(track.duration * 1000), len(names))
        names += track.name.encode() + b"\0"
        pairs.append(_pairs(track.peaks) + first_peak)
        first_peak += len(track.peaks)
    first, second = np.concatenate(pairs, axis=1)
    pitch = peaks.pitch.astype(np.int64)
    # Cells are centred on semitones, where most musical intervals lie.
    cell = (pitch[second] - pitch[first] + PITCH_STEPS + _INTERVAL_CELL // 2) // _INTERVAL_CELL
    order = np.lexsort((second, first, pitch[first], cell))
    sorted_pairs = (first | (second - first) << _FIELD_BITS)[order].astype("<u4")

    counts = struct.pack("<4I", len(tracks), len(peaks), len(sorted_pairs), len(names))
    body = b"".join([counts, rows, packed.tobytes(), sorted_pairs.tobytes(), names])
    return MAGIC + struct.pack("<2I", VERSION, zlib.crc32(body)) + body


def _require_fit(tracks: Sequence[NamedPeaks]) -> None:
    most = 1 << _FIELD_BITS
    for track in tracks:
        if track.duration * FRAMES_PER_S + 1 >= most:
            raise EarbenchError(
                f"{track.name}: the listener takes tracks of up to "
                f"{most / FRAMES_PER_S / 3600:.0f} hours. Store it in parts."
            )
    if (count := sum(len(track.peaks) for track in tracks)) >= most:
        raise EarbenchError(
            f"These tracks have {count:,} peaks, and the listener takes under {most:,}. It is "
            "made for a few hours of sound: name the tracks to export."
        )


def _pairs(peaks: Peaks) -> Ints:
    """Return two rows: the numbers of each pair's earlier peak, and of its later one."""
    partners = strongest_partners(peaks, _PARTNERS)
    choice, first = np.nonzero(partners >= 0)
    return np.array([first, partners[choice, first]], np.int64)
