"""A detector whose results were made elsewhere. One file may be about many recordings."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from earbench.core.events import NO_EVENTS, Events
from earbench.errors import EarbenchError
from earbench.formats import join_recordings, recording_name, split_by_recording
from earbench.formats.corpus.copies import ResultFile, spell_alike, without_copies
from earbench.formats.corpus.folders import describe_passed_over
from earbench.formats.corpus.recordings import tell_apart
from earbench.runs import Problem
from earbench.tasks.detection.results import EventReader
from earbench.tools.files import ToolFiles
from earbench.tools.saved import SavedResults
from earbench.tools.tool import Output, Traits

_ABSENT = Output(NO_EVENTS, warnings=("no saved result names it, which counts as no events.",))


def load_saved_events(
    name: str,
    paths: Sequence[Path],
    reader: EventReader,
    audio: Iterable[Path],
    *,
    is_one_file: bool,
    passed_over: Mapping[str, Path] | None = None,
) -> SavedResults:
    """Read the files. An unreadable one is an error of the recording that it is named for.

    So is one of `passed_over`, which have unknown endings, if the recording has no other.
    """
    recordings = list(dict.fromkeys(map(str, audio)))
    parts: list[_Part] = []
    faults: dict[str, EarbenchError] = {}
    for path in paths:
        try:
            table = reader.read(path.read_bytes(), str(path))
        except OSError as error:
            fault = EarbenchError(f"{path}: {error.strerror}. Make it readable, or remove it.")
            faults[recording_name(path)] = fault
            continue
        except EarbenchError as error:
            faults[recording_name(path)] = error
            continue
        split = split_by_recording(table, path)
        parts += [
            _Part(ResultFile(path, table.format, events), recording, table.notes)
            for recording, events in split.items()
        ]
    names = tell_apart([(part.file.path, part.recording) for part in parts])
    names = spell_alike([part.file for part in parts], names)
    if is_one_file and len(recordings) == 1 and len(parts) + len(faults) == 1:
        # One file for one recording: the names do not matter.
        if (
            parts
            and parts[0].recording != recording_name(paths[0])
            and not join_recordings(recordings, names)
        ):
            note = f"the saved results say that they are of {parts[0].recording!r}."
            parts = [parts[0]._replace(notes=(*parts[0].notes, note))]
        names = recordings[: len(parts)]
        faults = dict(zip(recordings, faults.values(), strict=False))
    joined = join_recordings(recordings, dict.fromkeys(names))
    shares: dict[str, list[_Part]] = {}
    for key, part in zip(names, parts, strict=True):
        if key in joined:
            shares.setdefault(joined[key], []).append(part)
    outputs = {recording: _output(share, reader) for recording, share in shares.items()}
    blamed = join_recordings(recordings, faults)
    for key, fault in faults.items():
        if key not in blamed:
            # It might hold any recording's results.
            raise fault
        outputs[blamed[key]] = Output(error=Problem("input", str(fault)))
    if passed_over:
        for key, recording in join_recordings(recordings, passed_over).items():
            problem = Problem("input", describe_passed_over(passed_over[key]))
            outputs.setdefault(recording, Output(error=problem))
    traits = Traits(is_saved=True, is_reusable=False)
    files, output_of = ToolFiles(tuple(paths)), partial(_look_up, outputs)
    return SavedResults(name, files, output_of, reader.definition(), traits)


def _look_up(outputs: Mapping[str, Output], recording: str) -> Output:
    return outputs.get(recording, _ABSENT)


class _Part(NamedTuple):
    """What one file says of one recording."""

    file: ResultFile
    recording: str
    notes: tuple[str, ...]


def _output(parts: list[_Part], reader: EventReader) -> Output:
    """Add up one recording's results, and count once what is there in several formats."""
    counted = without_copies([part.file for part in parts], "Choose one of them with a glob.")
    events = reader.finish(Events.concatenate(counted))
    return Output(events, warnings=tuple(note for part in parts for note in part.notes))
