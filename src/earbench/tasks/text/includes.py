"""Tests from files of transcripts, each joined to its recording."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from earbench.audio import AUDIO_SUFFIXES, measure_audio
from earbench.entries.loading import Loading
from earbench.entries.recordings import candidate_recordings, find_recordings
from earbench.errors import EarbenchError
from earbench.formats.transcripts import kaldi
from earbench.formats.transcripts.model import Utterance, check_columns
from earbench.formats.transcripts.reading import read_transcripts
from earbench.support.globs import local_path
from earbench.tasks.task import Test
from earbench.tasks.text.truth import Said


def read_included(
    include: Any, paths: Sequence[Path], loading: Loading, has_ids: bool | None
) -> list[tuple[Path, Utterance]]:
    """Return each utterance, with the file that it is in."""
    own = {"place", "from_", "audio", "columns"}
    include.refuse(sorted(include.model_fields_set - own), "this has no meaning for transcripts.")
    columns, found = check_columns(include.columns), []
    for path in paths:
        read = read_transcripts(path, columns=columns, has_ids=has_ids)
        found += [(path, utterance) for utterance in read.utterances]
        for note in read.notes:
            loading.warn(note, topic="not Unicode")
    return found


def tests_of_transcripts(include: Any, paths: Sequence[Path], loading: Loading) -> list[Test[Said]]:
    """Make a test of each utterance. If its recording is missing, its case is an error."""
    has_ids = len(paths) == 1 and not _is_about_one_recording(include, paths[0])
    found = read_included(include, paths, loading, has_ids)
    listed = {
        x: kaldi.audio_files(x.parent) if x.name == "text" and not include.audio else {}
        for x in paths
    }
    wanted = [(path, listed[path].get(x.audio or x.name, x.audio or x.name)) for path, x in found]
    distinct = list(dict.fromkeys(wanted))
    recordings = dict(zip(distinct, find_recordings(include, distinct), strict=True))
    tests: dict[object, Test[Said]] = {}
    for (path, utterance), pair in zip(found, wanted, strict=True):
        audio, excerpt = recordings[pair], utterance.excerpt
        if excerpt and math.isinf(excerpt[1]):
            excerpt = excerpt[0], measure_audio(audio).duration
        said = Said(utterance.text, utterance.speaker, utterance.alias or utterance.name)
        name = utterance.name if excerpt else None
        test = Test(audio, said, name, name or "#", excerpt=excerpt)
        if tests.setdefault((audio, excerpt), test) is not test:
            raise EarbenchError(
                f"{path} is a second transcript of {audio}. Narrow `from` to one form."
            )
    return list(tests.values())


def _is_about_one_recording(include: Any, path: Path) -> bool:
    """Whether a file is named after a recording. If not, each of its lines must name one."""
    folder = include.place.path.parent
    if include.audio and local_path(include.audio, folder).is_file():
        return True
    beside = (x for x in path.parent.iterdir() if x.suffix.lower() in AUDIO_SUFFIXES)
    names = {x.stem.casefold() for x in (*beside, *candidate_recordings(include, folder))}
    return not names.isdisjoint(x.casefold() for x in (path.stem, Path(path.stem).stem))
