"""Segments: immutable files that hold some tracks' fingerprints, and a table from keys to places.

The tracks of a segment lie end to end on one timeline, and a place is a frame of it. Postings are
sorted by key. A directory over the keys' leading bits says where each bucket begins, so a posting
holds only its key's remaining bits and its place, and a lookup costs the same at any size.
A segment of version 1 is one without extra peaks.
"""

import mmap
import struct
import zlib
from collections.abc import Collection, Iterator, Sequence
from typing import IO, Any, NamedTuple

import numpy as np

from earbench.core.pairing import expand_ranges
from earbench.fingerprint.analysis.hashes import BLOCK_BITS, KEY_BITS, postings
from earbench.fingerprint.analysis.packing import Fingerprint
from earbench.fingerprint.arrays import Ints

# Places have 32 bits; this is half of what they could count, about 19,000 hours.
MOST_BLOCKS = 1 << (31 - BLOCK_BITS)

MAGIC = b"earbseg"
# The magic and the version's digit, the checksum of all that follows, and a `_Shape`'s counts.
_HEADER = struct.Struct("<8sI5I")
_CHECKED_FROM = 12
_FEWEST_DIRECTORY_BITS = 8
_POSTINGS_AT_ONCE = 1 << 18
_BYTES_AT_ONCE = 1 << 20


class DamagedSegmentError(Exception):
    """A segment's bytes are not those that were written."""


class _Shape(NamedTuple):
    tracks: int
    blocks: int
    peaks: int
    postings: int
    extra_peaks: int

    @property
    def magic(self) -> bytes:
        """What the file begins with."""
        return MAGIC + (b"2" if self.extra_peaks else b"1")

    @property
    def tail_bits(self) -> int:
        """Leave four to eight postings to a bucket."""
        wanted = self.postings.bit_length() - 3
        return KEY_BITS - min(max(wanted, _FEWEST_DIRECTORY_BITS), KEY_BITS)

    def layout(self) -> tuple[dict[str, tuple[np.dtype[Any], int, int]], int]:
        """Return each array's type, length and offset, and the size of the whole."""
        arrays = {
            "ids": ("<u8", self.tracks),
            "posting_counts": ("<u4", self.tracks),
            "first_blocks": ("<u4", self.tracks + 1),
            "starts": ("<u4", self.blocks + 1),
            "extra_starts": ("<u4", (self.blocks + 1) * (self.extra_peaks > 0)),
            "directory": ("<u4", (1 << KEY_BITS - self.tail_bits) + 1),
            "places": ("<u4", self.postings),
            "codes": ("<u2", self.peaks),
            "extra_codes": ("<u2", self.extra_peaks),
            "tails": ("<u2" if self.tail_bits > 8 else "u1", self.postings * (self.tail_bits > 0)),
            "levels": ("u1", self.peaks),
            "extra_levels": ("u1", self.extra_peaks),
        }
        layout, offset = {}, _HEADER.size
        for name, (kind, count) in arrays.items():
            layout[name] = (np.dtype(kind), count, offset)
            offset += np.dtype(kind).itemsize * count
        return layout, offset


class Segment:
    """A segment's bytes, in memory or mapped from a file."""

    def __init__(self, content: bytes | mmap.mmap) -> None:
        if len(content) < _HEADER.size or content[: len(MAGIC)] != MAGIC:
            raise DamagedSegmentError("it does not begin as a segment does")
        self._content = content
        magic, self._checksum, *counts = _HEADER.unpack_from(content)
        self._shape = _Shape(*counts)
        if magic != self._shape.magic:
            raise DamagedSegmentError("its version is not that of its content")
        self._tail_bits = self._shape.tail_bits
        layout, self.size = self._shape.layout()
        if len(content) != self.size:
            raise DamagedSegmentError(f"it holds {len(content)} bytes instead of {self.size}")
        self._arrays = {name: np.frombuffer(content, *where) for name, where in layout.items()}
        self.ids: Ints = self._arrays["ids"]
        self.first_blocks: Ints = self._arrays["first_blocks"]
        self.blocks = self._shape.blocks
        self.has_extra = self._shape.extra_peaks > 0

    def verify(self) -> None:
        """Read every byte, and compare the checksum."""
        checksum = 0
        for at in range(_CHECKED_FROM, self.size, _BYTES_AT_ONCE):
            checksum = zlib.crc32(self._content[at : at + _BYTES_AT_ONCE], checksum)
            self._release_pages()
        if checksum != self._checksum:
            raise DamagedSegmentError("its checksum is wrong")

    def fingerprint(self, row: int) -> Fingerprint:
        """Return the fingerprint of the track `ids[row]`."""
        return self._fingerprint(slice(self.first_blocks[row], self.first_blocks[row + 1] + 1))

    def row_at(self, place: int) -> int:
        """Return the row of the track that is at a place, or nearest to it."""
        block = min(max(place >> BLOCK_BITS, 0), self.blocks - 1)
        # A plain int would make NumPy convert the whole array.
        return int(self.first_blocks.searchsorted(np.uint32(block), "right")) - 1

    def first_place(self, row: int) -> int:
        """Return the place at which the track `ids[row]` starts."""
        return int(self.first_blocks[row]) << BLOCK_BITS

    def timeline(self) -> Fingerprint:
        """Return the peaks of all tracks, end to end."""
        return self._fingerprint(slice(None))

    def buckets(self, keys: Ints) -> tuple[Ints, Ints]:
        """Return where each key's bucket begins, and its size."""
        directory = self._arrays["directory"]
        buckets = (keys >> self._tail_bits).astype(np.intp)
        firsts = directory.take(buckets).astype(np.intp)
        ends = directory[1:].take(buckets)
        if (ends < firsts).any() or ends.max(initial=0) > self._shape.postings:
            raise DamagedSegmentError("its directory is out of order")
        return firsts, ends - firsts

    def hits(self, keys: Ints, firsts: Ints, sizes: Ints) -> tuple[Ints, Ints]:
        """Search buckets for their keys. Return each hit's row among the keys, and its place."""
        rows, indices = expand_ranges(firsts, sizes)
        if self._tail_bits:
            tails = self._arrays["tails"]
            wanted = (keys & ((1 << self._tail_bits) - 1)).astype(tails.dtype)
            found = np.flatnonzero(tails.take(indices) == wanted.take(rows))
            rows, indices = rows.take(found), indices.take(found)
        return rows, self._arrays["places"].take(indices)

    def posting_count(self, row: int) -> int:
        """Return how many postings the track `ids[row]` has."""
        return int(self._arrays["posting_counts"][row])

    def postings_between(self, low_key: int, high_key: int) -> tuple[Ints, Ints]:
        """Return copies of the keys and places in a range of whole buckets."""
        low, high = low_key >> self._tail_bits, high_key >> self._tail_bits
        bounds = self._arrays["directory"][low : high + 1]
        keys = (np.arange(low, high, dtype=np.uint32) << self._tail_bits).repeat(np.diff(bounds))
        if self._tail_bits:
            keys |= self._arrays["tails"][bounds[0] : bounds[-1]]
        places = self._arrays["places"][bounds[0] : bounds[-1]].copy()
        self._release_pages()
        return keys, places

    def _fingerprint(self, blocks: slice) -> Fingerprint:
        arrays, extra = self._arrays, None
        if self.has_extra:
            starts = arrays["extra_starts"][blocks]
            extra = Fingerprint(starts, arrays["extra_codes"], arrays["extra_levels"])
        return Fingerprint(arrays["starts"][blocks], arrays["codes"], arrays["levels"], extra)

    def _release_pages(self) -> None:
        """Keep a pass over a large file from counting as this process's memory."""
        if isinstance(self._content, mmap.mmap):
            self._content.madvise(mmap.MADV_DONTNEED)


def write_segment(file: IO[bytes], tracks: Sequence[tuple[int, Fingerprint]]) -> None:
    """Write a segment of new tracks, given with their ids."""
    rows, parts, first_place = [], [], 0
    for track_id, fingerprint in tracks:
        keys, places = postings(fingerprint.peaks())
        parts.append(_entries(keys, places + np.uint32(first_place)))
        rows.append((track_id, fingerprint, len(keys)))
        first_place += fingerprint.blocks << BLOCK_BITS
    entries = np.concatenate(parts)
    parts.clear()
    _write(file, rows, iter([(1 << KEY_BITS, entries)]))


def merge_segments(file: IO[bytes], segments: Sequence[Segment], live: Collection[int]) -> None:
    """Write one segment of the `live` tracks of several, in little memory."""
    rows, moves, first_block = [], [], 0
    for segment in segments:
        # How far each track's blocks move, or None for a track that is dropped.
        shifts: list[int | None] = []
        for row, track_id in enumerate(segment.ids.tolist()):
            if track_id in live:
                fingerprint = segment.fingerprint(row)
                rows.append((track_id, fingerprint, segment.posting_count(row)))
                shifts.append(first_block - int(segment.first_blocks[row]))
                first_block += fingerprint.blocks
            else:
                shifts.append(None)
        is_kept = np.array([shift is not None for shift in shifts])
        moves.append((is_kept, np.array([shift or 0 for shift in shifts]) << BLOCK_BITS))

    def ranges() -> Iterator[tuple[int, Ints]]:
        bits = (sum(row[2] for row in rows) // _POSTINGS_AT_ONCE).bit_length()
        step = 1 << KEY_BITS - min(bits, _FEWEST_DIRECTORY_BITS)
        for low in range(0, 1 << KEY_BITS, step):
            parts = []
            for segment, (is_kept, shift) in zip(segments, moves, strict=True):
                keys, places = segment.postings_between(low, low + step)
                if is_kept.all():
                    parts.append(_entries(keys, places + shift[0]))
                else:
                    owners = segment.first_blocks.searchsorted(places >> BLOCK_BITS, "right") - 1
                    parts.append(_entries(keys, places + shift[owners])[is_kept[owners]])
            yield low + step, np.concatenate(parts)

    _write(file, rows, ranges())


def _entries(keys: Ints, places: Ints) -> Ints:
    return keys.astype(np.int64) << 32 | places


def _write(
    file: IO[bytes],
    rows: Sequence[tuple[int, Fingerprint, int]],
    ranges: Iterator[tuple[int, Ints]],
) -> None:
    """Write tracks (id, fingerprint, count of postings) and ranges of keys (end, entries)."""
    ids, fingerprints, posting_counts = zip(*rows, strict=True)
    first_blocks = np.cumsum([0, *(fingerprint.blocks for fingerprint in fingerprints)])
    total_peaks = sum(map(len, fingerprints))
    extras = [one.extra or _without_peaks(one.blocks) for one in fingerprints]
    counts = total_peaks, sum(posting_counts), sum(map(len, extras))
    shape = _Shape(len(rows), int(first_blocks[-1]), *counts)
    layout, _ = shape.layout()
    offsets = {name: offset for name, (_, _, offset) in layout.items()}

    def append(name: str, values: Any) -> None:
        file.seek(offsets[name])
        offsets[name] += file.write(np.ascontiguousarray(values, layout[name][0]).data)

    append("ids", ids)
    append("posting_counts", posting_counts)
    append("first_blocks", first_blocks)
    for prefix, parts in [("", fingerprints), ("extra_", extras)][: 1 + bool(shape.extra_peaks)]:
        append(f"{prefix}starts", [0])
        peaks = 0
        for part in parts:
            first, last = part.starts[[0, -1]].tolist()
            append(f"{prefix}starts", part.starts[1:].astype(np.int64) + (peaks - first))
            append(f"{prefix}codes", part.codes[first:last])
            append(f"{prefix}levels", part.levels[first:last])
            peaks += last - first
    append("directory", [0])
    written = bucket = 0
    for end_key, entries in ranges:
        entries.sort()
        end_bucket = end_key >> shape.tail_bits
        sizes = np.bincount((entries >> 32 + shape.tail_bits) - bucket, None, end_bucket - bucket)
        append("directory", written + sizes.cumsum())
        append("places", entries)
        if shape.tail_bits:
            append("tails", entries >> 32 & (1 << shape.tail_bits) - 1)
        written, bucket = written + len(entries), end_bucket
    _write_header(file, shape)


def _without_peaks(blocks: int) -> Fingerprint:
    starts = np.broadcast_to(np.uint32(0), blocks + 1)
    return Fingerprint(starts, np.empty(0, np.uint16), np.empty(0, np.uint8))


def _write_header(file: IO[bytes], shape: _Shape) -> None:
    checksum = zlib.crc32(_HEADER.pack(shape.magic, 0, *shape)[_CHECKED_FROM:])
    file.seek(_HEADER.size)
    while part := file.read(_BYTES_AT_ONCE):
        checksum = zlib.crc32(part, checksum)
    file.seek(0)
    file.write(_HEADER.pack(shape.magic, checksum, *shape))
    file.flush()
