"""From a `tools` entry to a recogniser: a program, a Python function or saved transcripts."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from earbench.entries.tools import ToolEntry, build_running_tool, existing_paths
from earbench.errors import EarbenchError
from earbench.formats.transcripts.joining import join_utterances
from earbench.formats.transcripts.model import Utterance
from earbench.formats.transcripts.reading import (
    find_transcript_files,
    parse_transcripts,
    read_transcripts,
)
from earbench.formats.transcripts.whole import text_in
from earbench.runs import Problem
from earbench.tasks.raw import one_for_each_recording
from earbench.tasks.task import Test
from earbench.tasks.text.truth import Said
from earbench.tools.files import ToolFiles
from earbench.tools.python.values import plain_data
from earbench.tools.reading import Written
from earbench.tools.saved import SavedResults
from earbench.tools.tool import Output, Tool, Traits, Workspace


class TextReader:
    """Reads plain text, subtitles or a recogniser's JSON, and a listing of several recordings."""

    conversion = staticmethod(plain_data)

    def definition(self) -> dict[str, Any]:
        """Return the settings that decide the results."""
        return {"returns": "text"}

    def read_value(self, value: Any) -> str:
        """Read a text, an object that has one, or a list of such pieces."""
        return text_in(value)

    def read_written(self, written: Written, workspace: Workspace) -> list[Output]:
        """Read a file for each recording, or a stream whose lines begin with recordings' names."""
        if written.per_folder and written.stream and not written.pattern:
            name, content = written.stream
            heard = parse_transcripts(content, name, is_heard=True, has_ids=True).utterances
            found = join_utterances([Utterance(x, "") for x in written.recordings], heard)
            if len(found) < len(written.recordings):
                raise EarbenchError("print a line for each recording: its name, then its words.")
            return [Output(found[recording].text) for recording in written.recordings]
        outputs = []
        for raw in one_for_each_recording(written):
            read = parse_transcripts(raw.content or b"", raw.name, is_heard=True, has_ids=False)
            text = " ".join(utterance.text for utterance in read.utterances)
            outputs.append(Output(text, warnings=tuple(read.notes)))
        return outputs


def build_recogniser(entry: ToolEntry, tests: Sequence[Test[Said]] = ()) -> Tool:
    """Make the tool of an entry. Saved transcripts are joined to the `tests`."""
    if entry.kind != "results":
        return build_running_tool(entry, TextReader())
    with entry.section.place.blaming("results"):
        if any(test.excerpt for test in tests):
            raise EarbenchError("for parts of recordings, use `earbench score --mode text`.")
        named = existing_paths([entry.section.results], entry.folder)
        paths = find_transcript_files(named[0]) if named[0].is_dir() else list(named)
        true = {str(path): Utterance(str(path), "") for path in entry.recordings}
        true |= {str(x.path): Utterance(str(x.path), "", alias=x.truth.name) for x in tests}
        is_namesake = any(
            path.stem == recording.stem for path in paths[:1] for recording in entry.recordings
        )
        # With None, the file's own lines decide whether they begin with ids.
        has_ids: bool | None = None
        if len(paths) > 1 or is_namesake:
            has_ids = False
        elif len(true) > 1:
            has_ids = True
        read = [read_transcripts(path, is_heard=True, has_ids=has_ids) for path in paths]
        heard = [utterance for file in read for utterance in file.utterances]
        found = join_utterances(list(true.values()), heard)
        if len(true) == len(heard) == 1 and not read[0].is_listing:
            found = dict.fromkeys(true, heard[0])
    texts = {name: utterance.text for name, utterance in found.items()}
    traits = Traits(is_saved=True, is_reusable=False)
    return SavedResults(entry.name, ToolFiles(tuple(paths)), partial(_saved, texts), traits=traits)


def _saved(texts: Mapping[str, str], recording: str) -> Output:
    if recording in texts:
        return Output(texts[recording])
    return Output(error=Problem("input", "no saved transcript is about this recording."))
