"""Learning from inside a Python process which files it imports and opens, and what it starts.

Each file is stamped when it is first opened, so a change after that moment is always noticed.
"""

import os
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from earbench.support.dependencies.states import PACKAGE, Stamp, is_library, stamp

_EVENTS = frozenset((
    "open", "os.listdir", "os.scandir", "os.rename", "sqlite3.connect", "ctypes.dlopen",
    "subprocess.Popen", "os.system", "os.posix_spawn", "os.fork",
))  # fmt: skip
_IGNORED = ("/dev/", "/proc/", "/sys/", "/run/", f"{PACKAGE}/")
_CREATING = os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_EXCL


class Use(NamedTuple):
    """One thing that a process did. A file that it "made" is one that it wrote, and then read.

    For "ran", `name` holds the words of a command, joined by NUL characters.
    """

    kind: Literal["read", "wrote", "made", "ran"]
    name: str
    stamp: Stamp = None


# Some of the work was out of sight, so the tool must be treated as a program.
UNTRACED = Use("ran", "")


class Tracer:
    """Watches this process for the rest of its life. Make it before any of a tool's code runs."""

    def __init__(self) -> None:
        self._kinds: dict[str, str] = {}
        self._new: list[Use] = []
        self._module_count = 0
        self._has_imported = True
        sys.addaudithook(self._audit)
        sys.meta_path.insert(0, self)

    def take(self, given: Collection[str] = ()) -> list[Use]:
        """Return what is new since the last call, apart from the paths that a request `given`."""
        if self._has_imported or len(sys.modules) != self._module_count:
            self._note_loaded_code()
        uses, self._new = self._new, []
        folders = tuple(f"{path}/" for path in given)
        kept = []
        for use in uses:
            if use.name in given or use.name.startswith(folders):
                self._kinds.pop(use.name, None)
            elif use.kind in ("wrote", "made") and not os.path.exists(use.name):
                # A temporary file.
                self._kinds.pop(use.name, None)
            else:
                kept.append(use)
        return kept

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """Find nothing, but note each place where a new file would change what is imported."""
        self._has_imported = True
        is_standard = name.partition(".")[0] in sys.stdlib_module_names
        for folder in sys.path if path is None else path:
            if not isinstance(folder, str):
                continue
            is_installed = path is None and folder.endswith("-packages") and not is_standard
            if is_installed or not is_library(f"{folder}/"):
                stem = os.path.join(os.path.abspath(folder), name.rpartition(".")[2])
                self._read(f"{stem}.py")
                self._read(f"{stem}/__init__.py")

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EVENTS:
            # Whatever a tool passes, tracing must not be what fails.
            with suppress(Exception):
                self._note(event, arguments)

    def _note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            if not isinstance(arguments[0], int):
                (self._wrote if arguments[2] & _CREATING else self._read)(_absolute(arguments[0]))
        elif event == "os.rename":
            self._wrote(_absolute(arguments[1]))
        elif event in ("os.listdir", "os.scandir"):
            # Python lists every folder that it imports from, which `find_spec` covers.
            caller = sys._getframe(2).f_globals.get("__name__", "")
            if "importlib" not in caller and caller != stamp.__module__:
                self._read(_absolute(arguments[0] or ".").rstrip("/") + "/")
        elif event in ("sqlite3.connect", "ctypes.dlopen"):
            self._read(_absolute(arguments[0]))
        elif event == "os.fork":
            self._ran([])
        else:
            words = arguments[0] if event == "os.system" else arguments[1]
            self._ran([words] if isinstance(words, str | bytes | os.PathLike) else words)

    def _read(self, path: str) -> None:
        kind = self._kinds.get(path)
        if kind == "wrote":
            self._kinds[path] = "made"
            self._new.append(Use("made", path))
        elif kind is None and not path.startswith(_IGNORED) and "/__pycache__/" not in path:
            self._kinds[path] = "read"
            self._new.append(Use("read", path, stamp(path)))

    def _wrote(self, path: str) -> None:
        if path not in self._kinds and not path.startswith(_IGNORED):
            self._kinds[path] = "wrote"
            self._new.append(Use("wrote", path))

    def _ran(self, words: Sequence[Any]) -> None:
        """Without words, this is a copy of the process itself."""
        command = "\0".join(map(os.fsdecode, words))
        if f"ran {command}" not in self._kinds:
            self._kinds[f"ran {command}"] = "ran"
            self._new.append(Use("ran", command))

    def _note_loaded_code(self) -> None:
        """Add what is loaded without an `open` event: compiled modules and their libraries."""
        self._has_imported = False
        if "multiprocessing.popen_spawn_posix" in sys.modules:
            self._ran([])
        self._module_count = len(sys.modules)
        for module in list(sys.modules.values()):
            with suppress(Exception):
                # Plain attribute access would make a lazy module load itself.
                self._read(_absolute(object.__getattribute__(module, "__dict__")["__file__"]))
        with suppress(OSError), open("/proc/self/maps", errors="surrogateescape") as maps:
            for line in maps:
                if (start := line.find("/")) > 0 and not line.endswith("(deleted)\n"):
                    self._read(line[start:-1])


def _absolute(path: Any) -> str:
    return os.path.abspath(os.fsdecode(path))
