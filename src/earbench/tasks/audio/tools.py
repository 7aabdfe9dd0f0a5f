"""From a `tools` entry to a source of audio: a model, a program, or files made elsewhere."""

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
from earbench.tasks.audio.programs import AudioReader
from earbench.tools.python.model import MODEL_HOST, ModelTool, ReturnedAudio
from earbench.tools.saved import SavedResults
from earbench.tools.tool import Tool


def build_source(entry: ToolEntry, *, with_latency: bool) -> Tool:
    """Make a tool whose results are `ReturnedAudio`."""
    section, kind = entry.section, entry.kind
    if kind == "executable":
        if section.result_stream == "stderr":
            raise section.place.error("result_stream", "audio comes in a file, or on stdout.")
        return build_running_tool(entry, AudioReader())
    if kind not in ("results", "model", "python"):
        raise section.place.error("returns", f"a tool with `{kind}` cannot return audio.")
    if not getattr(section, kind):
        raise section.place.error(kind, "this is empty.")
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
        mono=section.mono,
        depends=depends_of(section),
        variables=variables_of(section),
        spec=spec,
        device=section.device,
        block_size=section.block_size,
        with_latency=with_latency,
    )
