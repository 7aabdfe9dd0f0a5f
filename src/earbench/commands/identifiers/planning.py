"""What `robustness` and `scale` share: their options, choosing identifiers, and making cases."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from earbench.commands.identifiers.music import Excerpt, Track
from earbench.commands.shared.options import Options, StrPath
from earbench.commands.shared.placement import Placement
from earbench.entries.building import build_tools
from earbench.entries.section import placed, validate
from earbench.entries.tools import ToolEntry
from earbench.errors import EarbenchError, ToolError, suggest
from earbench.formats.yaml_files import Place
from earbench.runner import Case, Job, Stage
from earbench.suite import load_tool_entries
from earbench.support.cache import data_digest
from earbench.support.plugins import load_plugin, plugin_names
from earbench.targets.target import LOCAL
from earbench.tasks.detection.reading.keys import DetectorKeys
from earbench.tasks.identification.queries import Queries
from earbench.tasks.identification.tools import build_identifier, is_identifier
from earbench.tools.identifiers.presets import PRESETS
from earbench.tools.identifiers.program import ProgramIdentifier
from earbench.tools.identifiers.references import References
from earbench.tools.tool import Identifier

if TYPE_CHECKING:
    from earbench.conditions import Condition

_YAML = (".yml", ".yaml")
_TASK = Queries()


@dataclass(frozen=True)
class MusicOptions(Placement, Options):
    """What `robustness` and `scale` both take.

    Attributes:
        music: A folder of recordings, or a `.txt` list of them.
        tools: Each is "fingerprint", a preset such as "olaf", `FILE.yml` or `FILE.yml:NAME`.
    """

    music: StrPath
    _: KW_ONLY
    tools: Sequence[str] = ("fingerprint",)


def choose_identifiers(names: Sequence[str], placement: Placement) -> list[Identifier]:
    """Find built-ins, presets, all identifiers of a `FILE.yml`, and one as `FILE.yml:NAME`."""
    tools: dict[str, Identifier] = {}
    for text in dict.fromkeys(names):
        for tool in _named(text):
            if tools.setdefault(tool.name, tool) is not tool:
                raise EarbenchError(f"--tool: two tools are called {tool.name!r}. Rename one.")
            try:
                if isinstance(tool, ProgramIdentifier) and LOCAL in placement.targets:
                    tool.require_programs()
            except ToolError as error:
                raise ToolError(f"{tool.name}: {error}") from error
    if not tools:
        raise EarbenchError("--tool: name at least one tool.")
    placement.require_fit(tools.values())
    return list(tools.values())


def _named(text: str) -> list[Identifier]:
    if text.lower().endswith(_YAML):
        return list(_in_file(Path(text)).values())
    file, _, name = text.rpartition(":")
    if file.lower().endswith(_YAML):
        tools = _in_file(Path(file))
        if name not in tools:
            raise EarbenchError(f"{file}: no identifier is {name!r}. {suggest(name, tools)}")
        return [tools[name]]
    if "," in text:
        return [tool for part in text.split(",") if part.strip() for tool in _named(part.strip())]
    name = text.lower() if text.lower() in (*PRESETS, "fingerprint") else text
    if name not in PRESETS:
        known = [x for x in plugin_names("tools") if hasattr(load_plugin("tools", x), "store")]
        if name not in known:
            raise EarbenchError(
                f"--tool: no identifier is {text!r}. {suggest(text, [*known, *PRESETS])} "
                "For any other, give a YAML file with its `store` and `query` commands."
            )
    place = Place(Path("--tool").absolute(), "--tool", 1, {})
    section = validate(
        DetectorKeys, placed({"preset" if name in PRESETS else "builtin": name}, place)
    )
    return [build_identifier(ToolEntry(name, section, {}))]


def _in_file(path: Path) -> dict[str, Identifier]:
    """Load the identifiers among a file's `tools`. They need no `references`."""
    entries = [entry for entry in load_tool_entries(path) if is_identifier(entry.section)]
    if not entries:
        raise EarbenchError(
            f"{path}: tools: none is an identifier. Give one `store` and `query` commands, or a "
            "`preset`."
        )
    build_tools(entry.section for entry in entries)
    return {entry.name: build_identifier(entry) for entry in entries}


def describe(tools: Iterable[Identifier], tracks: Iterable[Track]) -> dict[str, Any]:
    """Return the settings that tell `compare` what was run, and on what."""
    definitions = {tool.name: tool.definition() | {"references": None} for tool in tools}
    data = data_digest([(track.name, track.facts.digest) for track in tracks])[:16]
    return {"tools": definitions, "data": data}


class Planner:
    """Makes the cases and stages of one run, and numbers the cases in order."""

    def __init__(
        self, kind: str, options: MusicOptions, tools: Iterable[Identifier], stored: References
    ) -> None:
        self._kind, self._seed, self._planned = kind, options.seed, 0
        self.tools = [tool.with_references(stored) for tool in tools]
        self.stations = [(tool, target) for tool in self.tools for target in options.targets]

    def case(
        self,
        tool: Identifier,
        track: Track,
        step: str,
        test: str,
        *,
        excerpt: Excerpt | None = None,
        sources: tuple[str, ...] | None = None,
        condition: "Condition | None" = None,
        target: str = LOCAL,
    ) -> Case:
        """Make a case. A query's answer must be one of `sources` or, without any, nothing."""
        return Case(
            self._kind,
            test,
            test,
            track.name,
            track.path,
            tool,
            _TASK,
            sources,
            change=None if condition is None or condition.is_clean else condition,
            excerpt=excerpt,
            is_anonymous=excerpt is not None,
            step=step,
            method=step if step in ("store", "delete") else "run",
            fails_on="nothing",
            facts=track.facts,
            target=target,
            run_seed=self._seed,
        )

    def stage(self, batches: Iterable[Sequence[Case]], *, leaks: bool = False) -> Stage:
        """Make a serial stage with a job for each batch of one tool's cases."""
        first, jobs = self._planned, []
        for cases in filter(None, batches):
            numbered = tuple(enumerate(cases, self._planned))
            jobs.append(Job(cases[0].tool, cases[0].target, numbered, leaks=leaks))
            self._planned += len(cases)
        return Stage(jobs, self._planned - first, self.stations, serial=True)
