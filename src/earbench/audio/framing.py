"""Checking that the pages of an Ogg file, or the chunks of a Matroska or AVI file, are all there.

FFmpeg passes over damage in these containers without an error, and goes on with the next part that
it recognises. Only a walk through the file tells a hole from a pause in the recording.
"""

import os
import struct
import zlib
from collections.abc import Callable, Iterator
from enum import Enum, auto
from pathlib import Path
from typing import BinaryIO, NamedTuple


class Framing(Enum):
    """What a walk through a file found."""

    WHOLE = auto()
    CUT_SHORT = auto()
    DAMAGED = auto()
    # It was written as a stream, and FFmpeg can only guess its length.
    OPEN_ENDED = auto()


# RFC 3533: magic, flags, samples so far, serial number, sequence number, checksum, segments.
_OGG_HEADER = struct.Struct("<4sxBqIIIB")
_OGG_BEGINS, _OGG_ENDS = 2, 4
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_SEARCH_BYTES = 1 << 16

# RFC 9559. A segment and its clusters are entered, and every other element is passed over.
_SEGMENT, _CLUSTER = 0x18538067, 0x1F43B675
_EBML_HEADER, _SEEK_HEAD, _INFO, _TRACKS = 0x1A45DFA3, 0x114D9B74, 0x1549A966, 0x1654AE6B
_CUES, _ATTACHMENTS, _CHAPTERS, _TAGS = 0x1C53BB6B, 0x1941A469, 0x1043A770, 0x1254C367
_BLOCKS = frozenset((0xA3, 0xA0, 0xAF))
# The timestamp, silent tracks, position and previous size of a cluster, then padding and checksums.
_SMALL_ELEMENTS = frozenset((0xE7, 0x5854, 0xA7, 0xAB, 0xEC, 0xBF))
_ELEMENTS = _BLOCKS | _SMALL_ELEMENTS | {_SEGMENT, _CLUSTER, _EBML_HEADER, _SEEK_HEAD, _INFO}
_ELEMENTS |= {_TRACKS, _CUES, _ATTACHMENTS, _CHAPTERS, _TAGS}

_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_ASF_SIZE_AND_FLAGS = struct.Struct("<40xQ40xI")
_ASF_BROADCAST = 1


class OggPage(NamedTuple):
    """A page whose checksum is right."""

    start: int
    end: int
    flags: int
    samples_so_far: int
    serial: int
    number: int


def ogg_checksum(page: bytes | bytearray) -> bytes:
    """Return the checksum of a page whose own checksum is zeroed."""
    # Ogg's checksum is zlib's with the bits mirrored, and without its inversions.
    checksum = zlib.crc32(page.translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return checksum.to_bytes(4, "big").translate(_MIRRORED)


def ogg_pages(file: BinaryIO) -> Iterator[OggPage]:
    """Yield the intact pages of an Ogg file, skipping anything else."""
    start: int | None = 0
    while start is not None:
        file.seek(start)
        if len(header := file.read(_OGG_HEADER.size)) < _OGG_HEADER.size:
            return
        magic, flags, samples_so_far, serial, number, _, segments = _OGG_HEADER.unpack(header)
        if magic == b"OggS":
            sizes = file.read(segments)
            page = header[:22] + bytes(4) + header[26:] + sizes + file.read(sum(sizes))
            if ogg_checksum(page) == header[22:26]:
                yield OggPage(start, start + len(page), flags, samples_so_far, serial, number)
                start += len(page)
                continue
        start = _find(file, b"OggS", start + 1)


def is_chained_ogg(path: Path) -> bool:
    """Whether another Ogg stream begins after the sound of the first."""
    has_sound = False
    with path.open("rb") as file:
        for page in ogg_pages(file):
            if has_sound and page.flags & _OGG_BEGINS:
                return True
            has_sound = has_sound or page.samples_so_far > 0
    return False


def check_framing(path: Path, container: str) -> Framing:
    """Walk through a file, given FFmpeg's name for its container. Others count as whole."""
    if container not in _WALKS:
        return Framing.WHOLE
    with path.open("rb") as file:
        return _WALKS[container](file, os.fstat(file.fileno()).st_size)


def _walk_ogg(file: BinaryIO, size: int) -> Framing:
    unfinished: dict[int, OggPage] = {}
    end = 0
    for page in ogg_pages(file):
        follows_junk = page.start > end
        earlier = unfinished.get(page.serial)
        if page.flags & _OGG_BEGINS:
            if follows_junk and unfinished:
                return Framing.DAMAGED
        elif earlier is None:
            if follows_junk:
                return Framing.DAMAGED
        # A recording of a broadcast goes from the stream's headers straight to its middle.
        elif page.number > earlier.number + 1 and (follows_junk or earlier.samples_so_far):
            return Framing.DAMAGED
        unfinished[page.serial] = page
        if page.flags & _OGG_ENDS:
            del unfinished[page.serial]
        end = page.end
    # A page holds less than 64 kB, so more than that is not a page that was cut short.
    return Framing.DAMAGED if unfinished and size - end > _SEARCH_BYTES else Framing.WHOLE


def _walk_matroska(file: BinaryIO, size: int) -> Framing:
    position = 0
    stated_end: int | None = None
    while position < size:
        file.seek(position)
        header = file.read(13)
        name_bytes = 9 - header[0].bit_length()
        if len(header) < 13 and position + len(header) != stated_end:
            break
        name = int.from_bytes(header[:name_bytes], "big")
        length_bytes = 9 - header[name_bytes].bit_length() if len(header) > name_bytes else 9
        if name not in _ELEMENTS or length_bytes > 8:
            # What follows a finished segment is no part of the recording.
            is_finished = stated_end is not None and position >= stated_end
            return Framing.WHOLE if is_finished else Framing.DAMAGED
        largest = (1 << 7 * length_bytes) - 1
        length = int.from_bytes(header[name_bytes : name_bytes + length_bytes], "big") & largest
        position += name_bytes + length_bytes
        if name == _SEGMENT:
            # A recorder that streams leaves all the bits of the length set.
            stated_end = None if length in (0, largest) else position + length
        elif name != _CLUSTER:
            position += length
            if stated_end is not None and stated_end <= size < position:
                return Framing.DAMAGED
    return Framing.CUT_SHORT if max(position, stated_end or 0) > size else Framing.WHOLE


def _walk_avi(file: BinaryIO, size: int) -> Framing:
    position = stated_end = 0
    while position + 12 <= size:
        file.seek(position)
        name, length = struct.unpack("<4sI", file.read(8))
        if not all(32 <= byte < 127 for byte in name):
            return Framing.WHOLE if position >= stated_end > 8 else Framing.DAMAGED
        if name == b"RIFF":
            stated_end = position + 8 + length
        if name == b"RIFF" or (name == b"LIST" and file.read(4) in (b"movi", b"rec ")):
            position += 12
        else:
            position += 8 + length + length % 2
            if 8 < stated_end <= size < position - 1:
                return Framing.DAMAGED
    return Framing.CUT_SHORT if size + 1 < stated_end < 0xFFFFFFFF else Framing.WHOLE


def _check_asf(file: BinaryIO, size: int) -> Framing:
    """Holes in ASF show in its timestamps, so only its stated size is looked at."""
    header = file.read(_SEARCH_BYTES)
    start = header.find(_ASF_FILE_PROPERTIES)
    if not 0 <= start <= len(header) - _ASF_SIZE_AND_FLAGS.size:
        return Framing.WHOLE
    stated, flags = _ASF_SIZE_AND_FLAGS.unpack_from(header, start)
    if flags & _ASF_BROADCAST:
        return Framing.OPEN_ENDED
    return Framing.CUT_SHORT if stated > size else Framing.WHOLE


def _find(file: BinaryIO, magic: bytes, position: int) -> int | None:
    while True:
        file.seek(position)
        content = file.read(_SEARCH_BYTES)
        if (found := content.find(magic)) >= 0:
            return position + found
        if len(content) < _SEARCH_BYTES:
            return None
        position += _SEARCH_BYTES - len(magic)


_WALKS: dict[str, Callable[[BinaryIO, int], Framing]] = {
    "ogg": _walk_ogg,
    "matroska": _walk_matroska,
    "avi": _walk_avi,
    "asf": _check_asf,
}
