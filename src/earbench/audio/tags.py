"""The title, artist and album that a recording's tags give."""

import os
from dataclasses import dataclass
from pathlib import Path

import av

from earbench.audio.ffmpeg import open_container


@dataclass(frozen=True)
class Tags:
    """Each is one line of text, and is empty if the file does not say."""

    title: str = ""
    artist: str = ""
    album: str = ""


def read_tags(path: str | os.PathLike[str]) -> Tags:
    """Read a file's tags. A file that is missing or cannot be opened has none."""
    # Unlike `Path.is_file`, this never raises.
    if not os.path.isfile(path):  # noqa: PTH113
        return Tags()
    try:
        with open_container(Path(path)) as container:
            tags = dict(container.metadata)
            # Only Ogg keeps them with the stream. Elsewhere a stream's title is like "Stereo".
            if container.format.name == "ogg" and container.streams.audio:
                tags |= container.streams.audio[0].metadata
    except (av.FFmpegError, OSError, UnicodeError):
        return Tags()
    tags = {name.lower(): text for name, text in tags.items()}
    return Tags(*(_one_line(tags.get(name, "")) for name in ("title", "artist", "album")))


def _one_line(text: str) -> str:
    return " ".join(text.encode(errors="replace").decode().split())
