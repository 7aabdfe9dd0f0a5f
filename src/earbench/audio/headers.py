"""Finding how much sound a WAV, RF64, Wave64, AIFF, CAF or AU file really holds.

These formats state the length of their sound in a header. A recorder that loses power leaves that
length as it last wrote it, one that streams never writes it, and a broken copy ends before it.
Decoding libraries believe the header, so they are shown a view of the file with a corrected one.
"""

import io
import os
import re
import struct
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

from earbench.audio.source import UndecodableError

# A recorder that streams writes a length near the largest that 31 or 32 bits hold. SoX's AIFF has
# the smallest of these.
_PLACEHOLDERS = (
    range(0x7EFF0000, 0x7F000010),
    range(0x7FFF0000, 0x80000010),
    range(0xFFFF0000, 1 << 32),
    range(1 << 62, 1 << 64),
)
_MOST_CHUNKS = 4096
# Less than this after the sound is a stray trailer, and so is a short run of zeros.
_LONGEST_TRAILER_BYTES = 256
_LONGEST_PADDING_BYTES = 4096
# How far from the end of a file metadata is looked for. Cover art makes it large.
_SEARCHED_BYTES = 1 << 24
_METADATA = re.compile(
    rb"LIST|list|id3 |ID3 |bext|iXML|axml|cue |smpl|inst|acid|cart|guan|wamd|_PMX|levl|JUNK|junk"
    rb"|PAD |FLLR|PEAK|DISP|fact|COMM|COMT|NAME|AUTH|ANNO|MARK|INST|APPL|\(c\) |info|free|pakt"
)
_CHUNK_NAME = re.compile(rb"[ -~]{4}")
_TAG = re.compile(rb"ID3[\2-\4]\0|APETAGEX|LYRICSBEGIN|<\?xml")
_ID3V1_BYTES = 128


class _Chunk(NamedTuple):
    name: bytes
    start: int
    length: int


class _Layout(NamedTuple):
    """How a format lays out its chunks: each has a name, then a length, then its content."""

    order: Literal["little", "big"]
    first_chunk: int
    sound_name: bytes = b"data"
    name_bytes: int = 4
    length_bytes: int = 4
    alignment: int = 2
    # Wave64's lengths count the chunk's own name and length.
    counted_bytes: int = 0

    def chunk_at(self, file: BinaryIO, position: int) -> _Chunk | None:
        size = self.name_bytes + self.length_bytes
        header = _read(file, position, size)
        length = int.from_bytes(header[self.name_bytes :], self.order) - self.counted_bytes
        if len(header) < size or not _CHUNK_NAME.match(header):
            return None
        return _Chunk(header[:4], position + size, max(length, 0))

    def chunks(self, file: BinaryIO, position: int, size: int) -> Iterator[_Chunk]:
        for _ in range(_MOST_CHUNKS):
            if position >= size or (chunk := self.chunk_at(file, position)) is None:
                return
            yield chunk
            position = chunk.start + chunk.length
            # Some writers leave out the padding that should align the next chunk.
            if position < size and not _CHUNK_NAME.match(_read(file, position, 4)):
                position += -position % self.alignment


_RIFF = _Layout("little", 12)
_LAYOUTS = {
    b"RIFF": _RIFF,
    b"RF64": _RIFF,
    b"BW64": _RIFF,
    b"RIFX": _Layout("big", 12),
    b"FORM": _Layout("big", 12, b"SSND"),
    b"riff": _Layout("little", 40, name_bytes=16, length_bytes=8, alignment=8, counted_bytes=24),
    b"caff": _Layout("big", 8, length_bytes=8, alignment=1),
}
_AU_ORDERS: dict[bytes, Literal["little", "big"]] = {b".snd": "big", b"dns.": "little"}
MAGIC_NUMBERS = frozenset((*_LAYOUTS, *_AU_ORDERS))


class Correction(NamedTuple):
    """A header to use in place of a file's own, and the bytes of the file that follow it."""

    header: bytes
    start: int
    length: int
    flaw: str | None

    def open(self, path: Path) -> BinaryIO:
        """Return the file as it would be with this header."""
        return io.BufferedReader(_CorrectedFile(path, self))


def wave_chunks(file: BinaryIO, names: Collection[bytes], most_bytes: int) -> dict[bytes, bytes]:
    """Return the start of a WAV file's chunks of some names. Those of one name are joined."""
    found: dict[bytes, bytes] = {}
    if _LAYOUTS.get(_read(file, 0, 4)) is _RIFF:
        for name, start, length in _RIFF.chunks(file, _RIFF.first_chunk, file.seek(0, os.SEEK_END)):
            if name in names and len(before := found.get(name, b"")) < most_bytes:
                found[name] = before + _read(file, start, min(length, most_bytes))
    return found


def find_correction(file: BinaryIO) -> Correction | None:
    """Return what mends a file's header, or None if that is right or of another format."""
    magic, size = _read(file, 0, 4), file.seek(0, os.SEEK_END)
    layout = _LAYOUTS.get(magic)
    sound = _find_chunk(file, layout, size) if layout else _find_au_sound(file, magic)
    if sound is None or sound.start > size:
        return None
    stated, available = sound.length, size - sound.start
    # AIFF and CAF have a few bytes of their own before the samples.
    is_unknown = stated <= {b"FORM": 8, b"caff": 4}.get(magic, 0)
    if stated > available:
        is_unknown = is_unknown or any(stated in values for values in _PLACEHOLDERS)
        if not is_unknown:
            flaw = f"is cut short: it holds {available} of the {stated} bytes that it states"
            # A last byte of padding is often counted and not written.
            return _corrected(file, sound, available, flaw if available + 1 < stated else None)
    elif _is_end_of_sound(file, layout, sound.start + stated, size, is_sure=not is_unknown):
        # libsndfile reads a Wave64 file to its end, whatever follows the sound.
        must_be_ended = magic == b"riff" and stated < available
        return _corrected(file, sound, stated, None) if must_be_ended else None
    after = sound.start + (0 if is_unknown else stated)
    length = _start_of_metadata(file, layout, after, size) - sound.start
    if length == stated:
        return None
    flaw = (
        f"has a stale header, which states {stated} of its {length} bytes of sound. All of it is "
        "read, but a program that is given the file may stop early"
    )
    return _corrected(file, sound, length, None if is_unknown else flaw)


def _read(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(position)
    return file.read(count)


def _find_chunk(file: BinaryIO, layout: _Layout, size: int) -> _Chunk | None:
    """Return the chunk of sound, with the length that the header states."""
    long_length = None
    for chunk in layout.chunks(file, layout.first_chunk, size):
        if chunk.name == b"ds64":
            long_length = int.from_bytes(_read(file, chunk.start + 8, 8), "little")
        elif chunk.name == layout.sound_name:
            return chunk if long_length is None else chunk._replace(length=long_length)
    return None


def _find_au_sound(file: BinaryIO, magic: bytes) -> _Chunk | None:
    if magic not in _AU_ORDERS:
        return None
    start, length = (int.from_bytes(_read(file, at, 4), _AU_ORDERS[magic]) for at in (4, 8))
    return _Chunk(magic, start, length) if start >= 24 else None


def _is_end_of_sound(
    file: BinaryIO, layout: _Layout | None, position: int, size: int, *, is_sure: bool
) -> bool:
    """Whether what follows `position` is something other than sound."""
    if size - position <= (_LONGEST_TRAILER_BYTES if is_sure else 0):
        return True
    following = _read(file, position, _LONGEST_PADDING_BYTES + 1)
    content = following.lstrip(b"\0")
    if not content:
        return is_sure and len(following) <= _LONGEST_PADDING_BYTES
    if _TAG.match(content):
        return True
    if content[:4] in MAGIC_NUMBERS and content[8:12] in (b"WAVE", b"AIFF", b"AIFC"):
        raise UndecodableError(
            f"a second recording is joined to it at byte {position}. Join recordings with an "
            "audio editor, or keep them apart"
        )
    if layout is None:
        return False
    # The padding after a chunk should be zeros, but may be anything.
    places = {position + len(following) - len(content), position + -position % layout.alignment}
    for place in places:
        chunk = layout.chunk_at(file, place)
        if chunk and (_METADATA.match(chunk.name) or _are_last_chunks(file, layout, place, size)):
            return True
    return False


def _are_last_chunks(file: BinaryIO, layout: _Layout, position: int, size: int) -> bool:
    """Whether whole chunks lead from `position` to the end of the file, as sound hardly can."""
    ends = [chunk.start + chunk.length for chunk in layout.chunks(file, position, size)]
    for end in ends:
        if -1 <= size - end <= _LONGEST_TRAILER_BYTES:
            return True
        if end < size and _TAG.match(_read(file, end, 16).lstrip(b"\0")):
            return True
    return False


def _start_of_metadata(file: BinaryIO, layout: _Layout | None, after: int, size: int) -> int:
    """Return where the chunks and tags that end a file begin, or its size if it has none."""
    first = max(after, size - _SEARCHED_BYTES)
    tail = _read(file, first, size - first)
    end = size
    if re.match(rb"TAG[\0 -~]{3}", tail[-_ID3V1_BYTES:]):
        end -= min(_ID3V1_BYTES, len(tail))
    for match in re.finditer(rb"ID3[\2-\4]\0.([\0-\x7f]{4})", tail, re.DOTALL):
        # An ID3 tag has a header of ten bytes, and its length has seven bits in each byte.
        length = sum(byte << 7 * place for place, byte in enumerate(reversed(match[1])))
        if first + match.end() + length == end:
            end = first + match.start()
    if layout:
        for match in _METADATA.finditer(tail, 0, end - first):
            if _are_last_chunks(file, layout, first + match.start(), end):
                return first + match.start()
    return end


def _corrected(file: BinaryIO, sound: _Chunk, length: int, flaw: str | None) -> Correction:
    if sound.start > _SEARCHED_BYTES * 16:
        raise UndecodableError("its header is damaged")
    header = bytearray(_read(file, 0, sound.start))
    magic = bytes(header[:4])
    total = sound.start + length
    if magic in _AU_ORDERS:
        header[8:12] = min(length, 0xFFFFFFFF).to_bytes(4, _AU_ORDERS[magic])
    elif magic == b"caff":
        header[-8:] = length.to_bytes(8, "big")
    elif magic == b"riff":
        header[16:24] = total.to_bytes(8, "little")
        header[-8:] = (length + _LAYOUTS[magic].counted_bytes).to_bytes(8, "little")
    elif header[12:16] == b"ds64" and len(header) >= 56:
        struct.pack_into("<QQQ", header, 20, total - 8, length, 0)
        header[-4:] = b"\xff" * 4
    elif total < 1 << 32:
        order = _LAYOUTS[magic].order
        header[4:8], header[-4:] = (total - 8).to_bytes(4, order), length.to_bytes(4, order)
    elif magic == b"RIFF":
        # It has outgrown 32 bits. RF64 (EBU Tech 3306) is the same with one more chunk.
        lengths = struct.pack("<4sIQQQI", b"ds64", 28, total + 28, length, 0, 0)
        header[:12], header[-4:] = b"RF64\xff\xff\xff\xffWAVE" + lengths, b"\xff" * 4
    else:
        raise UndecodableError("it holds over 4 GB of sound, which its header cannot describe")
    return Correction(bytes(header), sound.start, length, flaw)


class _CorrectedFile(io.RawIOBase):
    def __init__(self, path: Path, correction: Correction) -> None:
        self._file = path.open("rb", buffering=0)
        self._correction = correction
        self._size = len(correction.header) + correction.length
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        self._position = max(0, origin + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        header = self._correction.header
        count = min(len(buffer), self._size - self._position)
        if count <= 0:
            return 0
        if self._position < len(header):
            content = header[self._position : self._position + count]
        else:
            place = self._correction.start + self._position - len(header)
            content = _read(self._file, place, count)
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)

    def close(self) -> None:
        self._file.close()
        super().close()
