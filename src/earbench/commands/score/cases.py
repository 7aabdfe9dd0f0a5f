"""`score --audio`: a case for each recording, so that its mistakes can be seen and heard."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from earbench.audio import AUDIO_SUFFIXES
from earbench.errors import EarbenchError, some
from earbench.formats import join_recordings
from earbench.runs import CaseRecord, RecordingFacts
from earbench.scoring import Scoring, mark_recording
from earbench.scoring.corpus import Corpus
from earbench.support.cache import data_digest
from earbench.support.folders import files_under


def find_audio(folder: Path, names: Iterable[str]) -> dict[str, Path]:
    """Return the file of each recording that has one. A lone file pairs with a lone name."""
    wanted = list(dict.fromkeys(names))
    files = (
        [folder.absolute()] if folder.is_file() else files_under(folder.absolute(), AUDIO_SUFFIXES)
    )
    found = {name: Path(x) for name, x in join_recordings(map(str, files), wanted).items()}
    if not found and len(files) == len(wanted) == 1:
        return {wanted[0]: files[0]}
    if not found:
        raise EarbenchError(f"{folder} holds none of the recordings, such as {some(wanted, 3)}.")
    return found


def cases_of(
    tool: str,
    corpus: Corpus,
    scoring: Scoring,
    audio: Mapping[str, Path],
    tables: Mapping[str, list[Path]],
) -> Iterator[CaseRecord]:
    """Judge each recording by itself. `score` gates nothing, so no case fails."""
    for recording in corpus.recordings():
        name, marks = recording.name, mark_recording(recording, scoring)
        yield CaseRecord(
            id=data_digest(name, tool)[:16],
            suite="",
            test=name,
            file=name,
            tool=tool,
            status="passed" if marks.hit.all() and marks.right.all() else "scored",
            audio=RecordingFacts(str(audio.get(name, name)), duration=recording.duration),
            step="score",
            found=recording.found,
            truth=recording.truth,
            label_files=[str(path) for path in tables.get(name, ())],
            annotated=list(recording.annotated) if recording.annotated else None,
            exhaustive=bool(recording.exhaustive),
            marks=marks.to_json(),
        )
