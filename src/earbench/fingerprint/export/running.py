"""Building the kit's example, `listen`, and giving it recordings."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np

from earbench.audio import open_audio
from earbench.errors import ToolError
from earbench.fingerprint.export.folder import SOURCES, source_files

SAMPLE_RATE = 16000


def require_compiler() -> None:
    """Raise `ToolError` unless `listen` can be built here."""
    for program in ("make", *shlex.split(os.environ.get("CC") or "cc")[:1]):
        if not shutil.which(program):
            raise ToolError(
                f"the listener is built from C, and {program} was not found. Install make and a "
                "C compiler, or name one in the variable CC."
            )


def build_listen(folder: Path) -> Path:
    """Build `listen` in a folder that holds nothing of a user's, and return its path."""
    require_compiler()
    for source in source_files():
        copy = folder / source.relative_to(SOURCES)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
    done = subprocess.run(
        ["make", "--silent", "listen"], cwd=folder, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise ToolError(f"cannot build the listener:\n{done.stderr.strip()[-2000:]}")
    return folder / "listen"


def write_samples(recording: Path, raw: Path) -> None:
    """Write a recording as `listen` reads it: mono, 16 bits and 16 kHz, with no header."""
    with open_audio(recording) as stream, raw.open("wb") as file:
        for block in stream.blocks(sample_rate=SAMPLE_RATE):
            file.write(np.rint(block * 32768).clip(-32768, 32767).astype("<i2").tobytes())
