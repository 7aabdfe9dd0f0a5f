"""A test's `reference`: what the output should be, if that is not the recording itself.

It is a clean recording, or a golden file: an earlier output of the tool. Golden files are written
only into a folder that earbench made, which it knows by a marker, so no corpus is overwritten.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from earbench.audio import AUDIO_SUFFIXES, Audio, read_audio
from earbench.errors import AudioError, EarbenchError, ToolError
from earbench.formats import join_recordings
from earbench.support.cache import drafting, write_atomically
from earbench.support.folders import files_under
from earbench.tasks.task import Test

MARKER = ".earbench-references"
_TOOL = "{tool}"
_VERSION = 1
_MARKED = {
    "format_version": _VERSION,
    "note": "earbench test --update-references writes these files.",
}


@dataclass(frozen=True)
class Reference:
    """A reference as the suite names it and, once it is joined to a recording, as one file."""

    named: Path
    file: Path | None = None

    @property
    def is_folder(self) -> bool:
        """Whether the suite names a folder, which need not exist yet."""
        return self.named.is_dir() or self.named.suffix.lower() not in AUDIO_SUFFIXES

    def of_tool(self, tool: str) -> "Reference":
        """Fill in the placeholder `{tool}`."""
        name = re.sub(r"[^\w.=+-]+", "_", tool).strip("_.")
        named, file = (Path(str(x).replace(_TOOL, name)) for x in (self.named, self.file))
        return Reference(named, file)


def join_references(tests: Sequence[Test[Reference | None]]) -> list[Test[Reference | None]]:
    """Give each test the file in its folder of references that is named after its recording."""
    recordings: dict[Reference, dict[Path, None]] = {}
    for test in tests:
        if test.truth:
            recordings.setdefault(test.truth, {})[test.path] = None
    files = {reference: _files_of(reference, list(own)) for reference, own in recordings.items()}
    return [
        replace(x, truth=replace(x.truth, file=files[x.truth][x.path])) if x.truth else x
        for x in tests
    ]


def _files_of(reference: Reference, recordings: list[Path]) -> Mapping[Path, Path]:
    """A recording without a file gets the path at which its golden file would be written."""
    folder = reference.named
    if not reference.is_folder:
        return dict.fromkeys(recordings, folder)
    stems = Counter(path.stem.casefold() for path in recordings)
    common = os.path.commonpath([path.parent for path in recordings])
    files = {}
    for path in recordings:
        name = path.stem if stems[path.stem.casefold()] == 1 else path.relative_to(common)
        files[path] = folder / f"{str(name).removesuffix('.wav')}.wav"
    if folder.is_dir() and not (folder / MARKER).exists():
        present = map(str, files_under(folder, AUDIO_SUFFIXES))
        joined = join_recordings(map(str, recordings), present)
        files |= {Path(recording): Path(file) for file, recording in joined.items()}
    return files


def claim_folders(references: Sequence[tuple[Reference, Path]]) -> None:
    """Make the folders of golden files, each given with its recording, or refuse them all."""
    recordings = {recording.resolve() for _, recording in references}
    folders, markers, taken = set(), set(), set()
    for reference, _ in references:
        assert reference.file
        folder = reference.named if reference.is_folder else reference.named.parent
        marked = next((x for x in (folder, *folder.parents) if (x / MARKER).is_file()), None)
        file = reference.file.resolve()
        if not marked and folder.exists():
            raise EarbenchError(
                f"--update-references: earbench did not make {folder}, so it will not write there. "
                "Give `reference` a new folder, or leave these tests out with -k."
            )
        if file in recordings or not file.is_relative_to((marked or folder).resolve()):
            raise EarbenchError(f"--update-references: {reference.file} is a recording, or a link.")
        if file.suffix.lower() != ".wav":
            raise EarbenchError(f"--update-references: {file} must end in .wav, to lose nothing.")
        if file in taken:
            raise EarbenchError(
                f"--update-references: several outputs would be written to {reference.file}. Give "
                f"each tool its own folder, as in `reference: golden/{_TOOL}`, or choose one with "
                "--tool."
            )
        taken.add(file)
        if marked:
            markers.add(marked / MARKER)
        else:
            folders.add(folder)
    for marker in markers:
        _require_known_version(marker)
    for folder in folders:
        write_atomically(folder / MARKER, f"{json.dumps(_MARKED)}\n".encode())


def _require_known_version(marker: Path) -> None:
    """A later release may lay its golden files out otherwise, and they must not be overwritten."""
    try:
        version = json.loads(marker.read_bytes())["format_version"]
    except (ValueError, TypeError, KeyError, RecursionError):
        version = None
    if version != _VERSION:
        raise EarbenchError(
            f"--update-references: {marker} is damaged, or is from a newer earbench. Restore it, "
            "upgrade earbench, or give `reference` a new folder."
        )


def update_golden(golden: Path, output: Path) -> bool:
    """Write an output as its golden file, unless that holds the same samples. Say if it did."""
    from earbench.conditions.writing import write_temporary_audio

    made = read_audio(output, mono=False)
    if not made.samples.size or not np.isfinite(made.samples).all():
        raise ToolError("its audio is empty, or holds NaN or infinity.")
    with suppress(AudioError):
        if _is_same(read_audio(golden, mono=False), made):
            return False
    with drafting(golden) as draft:
        write_temporary_audio(made, draft.with_suffix(".wav"))
        draft.with_suffix(".wav").rename(draft)
    return True


def _is_same(one: Audio, other: Audio) -> bool:
    return one.sample_rate == other.sample_rate and np.array_equal(one.samples, other.samples)
