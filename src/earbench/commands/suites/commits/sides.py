"""Today's suite and recordings, with the tools of a commit or of the working folder."""

import filecmp
import json
import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from earbench.commands.suites.commits.copies import copy_of, is_environment, supply_untracked
from earbench.entries.building import build_tools
from earbench.entries.sections import ToolSection
from earbench.errors import EarbenchError, ToolError, some, suggest
from earbench.suite.loader import load_document
from earbench.suite.schema import Document
from earbench.support.dependencies.states import PACKAGE, is_library
from earbench.support.git import Commit, Repository


@dataclass(frozen=True)
class Project:
    """A suite file in a repository, and the names of the tools that are chosen."""

    repository: Repository
    suite: Path
    document: Document
    names: list[str]

    @classmethod
    def of(cls, suite: Path, tools: Collection[str]) -> "Project":
        """Find a suite's repository."""
        document, real = load_document(suite), suite.absolute().parent.resolve() / suite.name
        if not (repository := Repository.around(real.parent)):
            raise EarbenchError(f"{suite} is not in a git repository, so it has no commits.")
        for name in set(tools) - document.tools.keys():
            raise EarbenchError(f"--tool: no tool is {name!r}. {suggest(name, document.tools)}")
        return cls(
            repository, real, document, [x for x in document.tools if x in tools or not tools]
        )


@dataclass(frozen=True)
class Side:
    """The built tools of a commit or, without one, of the working folder. They lie under `root`."""

    project: Project
    commit: Commit | None
    root: Path
    tools: dict[str, ToolSection]
    # Its own suite file, whose `tool_configs` belong to its tools.
    document: Document
    warnings: list[str] = field(default_factory=list)

    def adapt(self, today: Document) -> Document:
        """Put this side's tools into today's suite file."""
        suites = {
            key: suite.model_copy(update={"tool_configs": self.configs_in(key)})
            for key, suite in today.test_suites.items()
        }
        return today.model_copy(update={"tools": today.tools | self.tools, "test_suites": suites})

    def configs_in(self, suite: str) -> dict[str, Any]:
        """Return the settings that a suite gives this side's tools."""
        own = self.document.test_suites.get(suite) or self.project.document.test_suites[suite]
        return {name: settings for name, settings in own.tool_configs.items() if name in self.tools}

    def as_in_working_folder(self, settings: Any) -> Any:
        """Take out of a run's settings what differs only because the tools lie in a copy."""
        root = self.project.repository.root
        if isinstance(settings, dict):
            kept = {key: self.as_in_working_folder(x) for key, x in settings.items()}
            if isinstance(kept.get("env"), dict) and _import_folders(root):
                kept["env"].pop("PYTHONPATH", None)
            return {key: x for key, x in kept.items() if key != "env" or x}
        if isinstance(settings, list):
            return list(map(self.as_in_working_folder, settings))
        return (
            settings.replace(str(self.root), str(root)) if isinstance(settings, str) else settings
        )

    def require_own_files(self, names: Iterable[str]) -> None:
        """Refuse a tool that, for all that it lies in the copy, uses today's version of a file."""
        root, strays = self.project.repository.root, []
        shadowed = _import_folders(root)
        for path in map(Path, names if self.commit else ()):
            is_shadowed = path.suffix == ".py" and any(map(path.is_relative_to, shadowed))
            if path.is_relative_to(root) and not is_shadowed and not is_library(str(path)):
                own = self.root / path.relative_to(root)
                if path.is_file() and own.is_file() and not filecmp.cmp(path, own, shallow=False):
                    strays.append(str(path))
        if self.commit and strays:
            raise EarbenchError(
                f"The tools of {self.commit.short} would use today's {some(sorted(strays), 3)}. "
                "Name a tool's files by paths from the suite's folder, or with {ConfigDir}, and "
                "not by absolute paths or through PATH."
            )


@contextmanager
def side_of(project: Project, commit: Commit | None) -> Iterator[Side]:
    """Copy and build. Today's tools run in a copy too, since a tool may write beside itself."""
    repository, today = project.repository, project.document
    with copy_of(repository, commit) as copy:
        suite = copy / project.suite.relative_to(repository.root)
        document = load_document(suite) if suite.is_file() and not suite.is_symlink() else None
        if document is None or document.tools.keys().isdisjoint(project.names):
            document = _todays_tools_in(suite, project)
        tools = {
            name: _relocated(document.tools[name], today.tools[name], repository.root, copy)
            for name in project.names
            if name in document.tools
        }
        side = Side(project, commit, copy, tools, document)
        if commit and (newer := [name for name in project.names if name not in tools]):
            side.warnings.append(f"{commit.short} has no tool {some(newer)} to compare with.")
        if any(section.build for section in tools.values()):
            # Today's program must not stand in for one that a commit fails to make.
            made = [_program_of(section) for section in tools.values() if section.build]
            supply_untracked(repository, copy, for_a_build=True, withheld=made)
            build_tools(tools.values())
        if commit:
            _require_own_programs(side, commit)
        supply_untracked(repository, copy, for_a_build=False)
        yield side


def _todays_tools_in(suite: Path, project: Project) -> Document:
    """For a commit that is older than the suite, today's definitions name its files."""
    suite.parent.mkdir(parents=True, exist_ok=True)
    suite.unlink(missing_ok=True)
    suite.write_bytes(project.suite.read_bytes())
    return load_document(suite)


def _relocated(section: ToolSection, today: ToolSection, root: Path, copy: Path) -> ToolSection:
    """Give a tool today's `build` if it has none, and have Python import from the copy."""
    changes: dict[str, Any] = {"build": section.build or today.build}
    if (folders := _import_folders(root)) and section.results is None:
        own = [str(copy / folder.relative_to(root)) for folder in folders]
        inherited = filter(
            None, [str(section.env.get("PYTHONPATH") or os.getenv("PYTHONPATH", ""))]
        )
        changes["env"] = {**section.env, "PYTHONPATH": os.pathsep.join([*own, *inherited])}
    return section.model_copy(update=changes)


@cache
def _import_folders(root: Path) -> list[Path]:
    """Return the folders of a repository that Python imports from, as after `pip install -e`."""
    folders = [Path(entry).resolve() for entry in sys.path[0 if sys.flags.safe_path else 1 :]]
    for distribution in distributions():
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        if origin.get("dir_info", {}).get("editable"):
            project = Path(unquote(urlsplit(origin["url"]).path)).resolve()
            folders += [project / "src", project]
    return [
        folder
        for folder in dict.fromkeys(folders)
        if folder.is_relative_to(root) and folder.is_dir() and not is_library(str(folder))
        # The workers must go on importing this very earbench.
        if folder != Path(PACKAGE).parent
    ]


def _program_of(section: ToolSection) -> Path:
    return Path(os.path.normpath(section.place.path.parent / (section.executable or "")))


def _require_own_programs(side: Side, commit: Commit) -> None:
    """Refuse a program that only the working folder has, since it would be compared with itself."""
    repository = side.project.repository
    for name, section in side.tools.items():
        program = _program_of(section)
        if program.is_relative_to(side.root) and not os.path.lexists(program):
            program = repository.root / program.relative_to(side.root)
        if not program.is_relative_to(repository.root) or not program.is_file():
            continue
        is_tracked = program.relative_to(repository.root).as_posix() in repository.tracked()
        if is_tracked or any(map(is_environment, program.parents)):
            continue
        if section.build:
            raise ToolError(
                f"{name}: the build does not make {program.name} in the copy of {commit.short}."
            )
        raise EarbenchError(
            f"{name}: git does not track {program.name}, so {commit.short} would run today's. Give "
            "the tool a `build` command that makes it, and name it by a path from the suite's "
            "folder. If it is not made from this repository, move it out of that."
        )
