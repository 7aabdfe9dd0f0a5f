"""Finding the files that a tool may read, from its command and its scripts, without running it.

A program depends on the code beside it and on whatever its scripts mention, and so on in turn. It
is better to find too much, since an extra file can only make a case run again.
"""

import os
import sys
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from earbench.support.dependencies import interpreters, kinds, listing
from earbench.support.dependencies.bytecode import remove_misleading_bytecode
from earbench.support.dependencies.paths import VIRTUAL, PathFinder, possible_paths
from earbench.support.dependencies.scripts import mentions_in, names_in_binary
from earbench.support.dependencies.states import PACKAGE, is_library

_SEARCH_PATHS = ("PYTHONPATH", "LD_LIBRARY_PATH", "R_LIBS", "PERL5LIB", "CLASSPATH", "NODE_PATH")
# It changes whenever a shared library is installed or upgraded.
_SYSTEM_LIBRARIES = "/etc/ld.so.cache"
_LONGEST_SCRIPT = 1 << 20
_LONGEST_SETTINGS = 1 << 16
# The folders that scripts mention are searched until this many names have been seen in all.
_MOST_FILES_MENTIONED = 50_000
# A folder that is larger and holds the run's recordings is an archive, not a model.
_MOST_FILES_OF_A_MODEL = 1000


@dataclass(frozen=True)
class Origins:
    """Where a survey starts.

    `inputs` are files or folders that are surely read, and `words` are arguments or settings that
    may name some, relative to `folder`. With `is_program`, nothing can be learned from the tool's
    process, so its imports and the code beside it are looked for too.
    """

    folder: str
    inputs: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    is_program: bool = False
    # The source files of plug-ins, which run in earbench's own process.
    plugins: tuple[str, ...] = ()


@dataclass
class Found:
    """All dependencies, and those among them that may turn out to be the tool's own output."""

    names: set[str] = field(default_factory=set)
    # Single files that a command names, even if they are absent, or that a script mentions.
    named: set[str] = field(default_factory=set)
    # Files that were found in a folder.
    listed: set[str] = field(default_factory=set)


def survey(
    origins: Origins,
    *,
    modules: Iterable[str] = (),
    commands: Iterable[Sequence[str]] = (),
    recording_folders: Collection[str] = (),
) -> Found:
    """Find a tool's dependencies. `modules` and `commands` are what its process was seen to use."""
    search = _Search(origins.folder, recording_folders)
    if origins.is_program:
        search.command(origins.inputs, origins.words)
    else:
        search.arguments(origins.words)
        search.inputs(origins.inputs)
    search.inputs(modules)
    for words in commands:
        search.command([], words)
    for path in origins.plugins:
        search.plugin(path)
    return search.finish()


class _Search:
    def __init__(self, folder: str, recording_folders: Collection[str]) -> None:
        self._folder, self._recording_folders = folder, recording_folders
        self._found = Found()
        self._sure: set[str] = set()
        # Whether the scripts that are found from now on run where they cannot be traced.
        self._is_untraced = False
        self._seen: set[tuple[str, str]] = set()
        self._scripts: deque[tuple[str, bool]] = deque()
        self._mentioned_left = _MOST_FILES_MENTIONED
        self._written: set[str] = set()
        self._imports: set[str] = set()
        self._import_folders = {folder: None}
        self._paths = PathFinder()

    def inputs(self, paths: Iterable[str]) -> None:
        """Add files and folders that are surely read."""
        for path in paths:
            if os.path.isdir(path):
                for file in listing.files_under(path):
                    self._found.listed.add(file)
                    self._add(file)
            else:
                self._sure.add(path)
                self._add(path)

    def command(self, inputs: Iterable[str], words: Sequence[str]) -> None:
        """Add a program, with all that its command leads to."""
        self._is_untraced = True
        self._found.names.add(_SYSTEM_LIBRARIES)
        for variable in _SEARCH_PATHS:
            self._found.names.add(f"${variable}")
            for folder in filter(os.path.isabs, os.environ.get(variable, "").split(":")):
                if variable == "PYTHONPATH":
                    self._import_folders[folder] = None
                else:
                    self._beside(folder)
        self.inputs(inputs)
        self.arguments(words)
        self._read_text(" " + " ".join(words), self._folder, is_python=False)

    def plugin(self, path: str) -> None:
        """Add a module of this interpreter's, with what it imports."""
        self._is_untraced = True
        self._interpreter(sys.executable)
        self._import_folders.update(dict.fromkeys(filter(os.path.isabs, sys.path)))
        self._found.names.add(path)
        self._scripts.append((path, True))

    def arguments(self, words: Iterable[str]) -> None:
        """Add the files and folders that some words name."""
        for word in words:
            self._written |= mentions_in(word, is_python=False).written
            for part in possible_paths(word, self._folder):
                path = os.path.normpath(os.path.join(self._folder, os.path.expanduser(part)))
                if "\0" in path or path.startswith(VIRTUAL):
                    continue
                if os.path.isdir(path):
                    self._named_folder(path, is_mention=False)
                elif os.path.isfile(path) or (
                    part.startswith("/") and os.path.isdir(os.path.dirname(path))
                ):
                    self._add_named(path)

    def finish(self) -> Found:
        """Follow the scripts and imports until nothing new turns up."""
        resolved: dict[str, int] = {}
        while True:
            while self._scripts:
                self._read_script(*self._scripts.popleft())
            folders = list(self._import_folders)
            for module in sorted(self._imports):
                for file in interpreters.module_files(module, folders[resolved.get(module, 0) :]):
                    self._module(file)
                resolved[module] = len(folders)
            if not self._scripts:
                break
        found = self._found
        found.named -= self._sure
        found.listed -= self._sure
        for path in found.named | found.listed:
            is_written = os.path.basename(path) in self._written
            if is_written and not kinds.is_weights(path) and not kinds.is_code(path):
                for paths in (found.names, found.named, found.listed):
                    paths.discard(path)
        return found

    def _is_new(self, task: str, path: str) -> bool:
        is_new = (task, path) not in self._seen
        self._seen.add((task, path))
        return is_new

    def _add_named(self, path: str) -> None:
        self._found.named.add(path)
        self._add(path)

    def _add(self, path: str) -> None:
        self._found.names.add(path)
        is_named = path not in self._found.listed and not is_library(path)
        if is_named and kinds.is_settings(path) and self._is_new("settings", path):
            self._scripts.append((path, self._is_untraced))
        if not kinds.is_code(path) or not self._is_new(f"add {self._is_untraced}", path):
            return
        if not self._is_untraced:
            if path.endswith(".py") and not is_library(path):
                self._scripts.append((path, False))
        elif interpreters.is_python(path):
            self._interpreter(path)
        else:
            for file in {path, os.path.realpath(path)}:
                self._scripts.append((file, True))
                self._beside(folder := os.path.dirname(file))
                if folder.endswith("/bin") and not listing.holds_installed_programs(folder):
                    self._beside(os.path.dirname(folder) + "/lib")

    def _interpreter(self, python: str) -> None:
        if self._is_new("python", python):
            folders, lists = interpreters.environment_of(python)
            self._import_folders.update(dict.fromkeys(folders))
            self._found.names.update([python, *lists])

    def _module(self, file: str) -> None:
        """An installed package is known by its version, so its own imports are not followed."""
        if not file.startswith(f"{PACKAGE}/") and self._is_new("module", file):
            self._found.names.add(file)
            if not is_library(file):
                self._scripts.append((file, True))
                self._beside(os.path.dirname(file))

    def _beside(self, folder: str) -> None:
        """Add the code, weights and settings in and under a folder."""
        if self._is_new("beside", folder):
            own = listing.parts_of_a_program(folder)
            self._found.names.update(own)
            self._found.listed.update(own)

    def _named_folder(self, folder: str, *, is_mention: bool) -> None:
        if self._is_untraced:
            self._import_folders[folder] = None
        if folder == self._folder:
            if self._is_untraced:
                self._beside(folder)
            return
        if self._is_too_wide(folder):
            return
        if is_mention and (is_library(folder) or kinds.is_output_folder(os.path.basename(folder))):
            return
        if not self._is_new(f"folder {is_mention}", folder):
            return
        if is_mention:
            files = list(listing.files_under(folder, most=max(self._mentioned_left, 1)))
            self._mentioned_left -= len(files)
        else:
            files = list(listing.files_under(folder))
        if is_mention or len(files) > _MOST_FILES_OF_A_MODEL:
            among = self._recording_folders
            files = [x for x in files if os.path.dirname(x) not in among or kinds.is_code(x)]
        self._found.names.update(files)
        self._found.listed.update(files)

    def _is_too_wide(self, folder: str) -> bool:
        """Whether a folder holds the whole suite, or everything."""
        return f"{self._folder}/".startswith(f"{folder.rstrip('/')}/") or listing.is_shared(folder)

    def _read_script(self, path: str, is_untraced: bool) -> None:
        try:
            with open(path, "rb") as file:
                content = file.read(_LONGEST_SCRIPT)
        except OSError:
            return
        self._is_untraced = is_untraced
        text, folder = os.fsdecode(content), os.path.dirname(path)
        if b"\0" in content[:512]:
            if not is_library(path):
                for named in self._paths.existing(names_in_binary(content), [folder, self._folder]):
                    if os.path.isfile(named) and os.path.getsize(named) and not is_library(named):
                        self._add_named(named)
            return
        if kinds.is_settings(path):
            self._settings(text[:_LONGEST_SETTINGS], folder)
            return
        first_line = text.partition("\n")[0] if text.startswith("#!") else ""
        is_python = path.endswith(".py") or "python" in first_line
        if is_untraced:
            self._programs(first_line[2:].split())
            if is_python:
                self._import_folders[folder] = None
                self._refresh_bytecode(path)
        self._read_text(text, folder, is_python=is_python, script=path)

    def _settings(self, text: str, folder: str) -> None:
        """Add the code and models that a file of settings names.

        It may name the recordings and a place for results too, which are not parts of the tool.
        """
        words = mentions_in(text, is_python=False).words
        for path in self._paths.existing(words, [folder, self._folder]):
            if os.path.isdir(path):
                if not (self._is_too_wide(path) or kinds.is_output_folder(os.path.basename(path))):
                    self._beside(path)
            elif kinds.belongs_to_a_program(path):
                self._add_named(path)

    def _read_text(self, text: str, folder: str, *, is_python: bool, script: str = "") -> None:
        mentions = mentions_in(text, is_python=is_python)
        self._written |= mentions.written
        self._found.names.update(f"${name}" for name in mentions.variables)
        bases = list(dict.fromkeys([folder, self._folder]))
        # A path may be put together from parts, as in join(here, "..", "lib", "run.py").
        inner = [x for x in self._paths.existing(mentions.words, bases) if os.path.isdir(x)]
        if is_python and ("parent" in text or "dirname" in text):
            inner.append(os.path.dirname(folder))
        words = mentions.words | self._paths.computed(mentions, script, bases)
        for path in self._paths.existing(words, list(dict.fromkeys([*bases, *inner]))):
            if os.path.isdir(path):
                if path != folder:
                    self._named_folder(path, is_mention=True)
            # An empty file holds nothing to read: scripts use such files as locks and signals.
            elif os.path.isfile(path) and os.path.getsize(path):
                self._add_named(path)
                if path.endswith("/bin/activate"):
                    self._programs([path.removesuffix("activate") + "python"])
        if self._is_untraced:
            if not is_python or "subprocess" in text or "os.system" in text:
                self._programs(mentions.words)
            self._import_folders.update(dict.fromkeys(inner))
            for module in mentions.modules:
                name = module.lstrip(".")
                if module.partition(".")[0] == "earbench":
                    continue
                if name == module:
                    self._imports.add(name)
                    continue
                package = os.path.normpath(folder + "/.." * (len(module) - len(name) - 1))
                for file in interpreters.module_files(name, [package]):
                    self._module(file)

    def _programs(self, words: Iterable[str]) -> None:
        """Add the programs that some words would start."""
        folders = [*filter(os.path.isabs, os.get_exec_path()), os.path.dirname(sys.executable)]
        for word in words:
            places = (f"{x}/{word}" for x in folders if word in self._paths.names_in(x))
            path = word if word.startswith("/") else next(places, "")
            if "\0" not in path and os.path.isfile(path) and os.access(path, os.X_OK):
                if interpreters.is_python(path):
                    self._interpreter(path)
                elif is_library(path) and not path.startswith("/usr/local/"):
                    self._found.names.add(path)
                else:
                    self._add(path)

    def _refresh_bytecode(self, source: str) -> None:
        folder, name = os.path.split(source)
        cache, stem = f"{folder}/__pycache__", name.removesuffix("py")
        cached = [f"{cache}/{x}" for x in self._paths.names_in(cache) if x.startswith(stem)]
        if not is_library(source):
            remove_misleading_bytecode(source, cached)
