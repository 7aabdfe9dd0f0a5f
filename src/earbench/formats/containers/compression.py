"""Files that were compressed with gzip or bzip2."""

import io
import re
from typing import BinaryIO

from earbench.errors import EarbenchError

_is_bzip2 = re.compile(rb"BZh[1-9]1AY&SY").match
_GZIP = b"\x1f\x8b\x08"
_BLOCK_BYTES = 1 << 20
_SMALL_BYTES = 1 << 26
# Indented JSON packs to about a fiftieth.
_MAX_PACKING = 200


def unpacked(content: bytes, name: str, *, most_bytes: int) -> bytes:
    """Return what compressed content holds. Any other content is returned as it is."""
    if not (content.startswith(_GZIP) or _is_bzip2(content)):
        return content
    import bz2
    import gzip
    import zlib

    limit = min(most_bytes, max(_SMALL_BYTES, len(content) * _MAX_PACKING))
    packed = io.BytesIO(content)
    try:
        with gzip.open(packed) if content.startswith(_GZIP) else bz2.open(packed) as stream:
            if (result := read_at_most(stream, limit)) is not None:
                return result
    except (OSError, EOFError, zlib.error) as error:
        raise EarbenchError(
            f"{name}: this compressed file cannot be unpacked ({error}). Check that it is complete."
        ) from None
    raise EarbenchError(
        f"{name}: it unpacks to over {limit >> 20:,} MB, the limit for a file of its size. "
        "Unpack it first, and split it if it is over 2 GB."
    )


def read_at_most(
    stream: BinaryIO | io.BufferedIOBase, limit: int, head: bytes = b""
) -> bytes | None:
    """Return `head` and the rest of a stream, or None if that is over `limit` bytes."""
    content = io.BytesIO()
    content.write(head)
    while content.tell() <= limit:
        if not content.write(stream.read(_BLOCK_BYTES)):
            return content.getvalue()
    return None
