"""The task of an identifier. Its matches are events, each labelled with a reference's name."""

from earbench.entries.loading import Loading
from earbench.entries.sections import ToolSection
from earbench.entries.tools import ToolEntry, existing_paths
from earbench.tasks.detection.task import Detection
from earbench.tasks.identification.tools import build_identifier, is_identifier
from earbench.tools.identifiers.references import References
from earbench.tools.tool import Tool


class Identification(Detection):
    """In a suite, matches are judged as any events are. `queries` judges only the first one."""

    name = "matches"

    @classmethod
    def recognises(cls, tool: ToolSection) -> bool:
        """Whether a tool stores references."""
        return is_identifier(tool)

    def build_tool(self, entry: ToolEntry, loading: Loading) -> Tool:
        """Make an identifier, which stores its `references` when it is set up."""
        section = entry.section
        if not is_identifier(section):
            raise section.place.error("returns", "this needs `store` and `query` commands.")
        section.refuse(["patterns"], "an identifier's matches cannot be searched for patterns.")
        section.refuse(["threshold"], "this is for detectors, whose events have scores.")
        if not section.references:
            raise section.place.error(entry.kind, "in a suite, an identifier needs `references`.")
        with section.place.blaming("references"):
            paths = existing_paths(section.references, entry.folder, audio=True)
        return build_identifier(entry).with_references(References(paths, entry.folder))
