"""From a `tools` entry to a source of audio: a model, a program, or files made elsewhere."""

from pathlib import Path
from typing import Any

from earbench.entries.tools import (
    ToolEntry,
    allowance_of,
    build_running_tool,
    depends_of,
    existing_paths,
    python_entry,
    settings_of,
    variables_of,
)
from earbench.tasks.raw import one_for_each_recording
from earbench.tools.python.model import MODEL_HOST, ModelTool, ReturnedAudio
from earbench.tools.python.values import plain_data
from earbench.tools.reading import Written
from earbench.tools.saved import SavedResults
from earbench.tools.tool import Output, Tool, Workspace


class AudioReader:
    """Keeps the audio that a program wrote, to a file or to stdout, until it has been measured."""

    conversion = staticmethod(plain_data)

    def definition(self) -> dict[str, Any]:
        """Reading audio has no settings."""
        return {}

    def read_value(self, value: Any) -> Any:
        """A model writes its own file, and returns nothing."""
        return value

    def read_written(self, written: Written, workspace: Workspace) -> list[Output]:
        """Save each recording's audio in the workspace's folder for results."""
        outputs = []
        for raw in one_for_each_recording(written):
            path = workspace.new_result_file(Path(raw.name).suffix)
            path.write_bytes(raw.content or b"")
            outputs.append(Output(ReturnedAudio(path)))
        return outputs


def build_source(entry: ToolEntry, *, with_latency: bool) -> Tool:
    """Make a tool whose results are `ReturnedAudio`."""
    section, kind = entry.section, entry.kind
    if kind == "executable":
        if section.result_stream == "stderr":
            raise section.place.error("result_stream", "audio comes in a file, or on stdout.")
        return build_running_tool(entry, AudioReader())
    if kind not in ("results", "model", "python"):
        raise section.place.error("returns", f"a tool with `{kind}` cannot return audio.")
    with section.place.blaming(kind):
        if kind == "results":
            paths = existing_paths([section.results], entry.folder, audio=True)
            return SavedResults.one_file_each(entry.name, paths, entry.recordings, ReturnedAudio)
        spec = section.model or section.python
        if ":" in spec:
            spec = python_entry(section, kind)
        else:
            existing_paths([spec], entry.folder)
    return ModelTool(
        entry.name,
        MODEL_HOST,
        entry.folder,
        settings_of(section, entry.config),
        AudioReader(),
        allowance_of(section),
        sample_rate=section.sample_rate,
        depends=depends_of(section),
        variables=variables_of(section),
        spec=spec,
        device=section.device,
        block_size=section.block_size,
        with_latency=with_latency,
    )
