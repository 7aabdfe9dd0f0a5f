"""Where a Python interpreter finds modules, for a Python script that runs as a program."""

import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from earbench.support.dependencies.states import stamp

_PYTHON = re.compile(r"(python|pypy)[\d.]*")
_ASK_FOR_PATH = "import json, sys; print(json.dumps(sys.path))"
_ASKING_S = 10
# setuptools maps each package of an editable install to its source, in a module of this name.
_EDITABLE_FINDER = "__editable__"
_QUOTED_PATH = re.compile(r"'(/[^'\n]+)'")


def is_python(program: str) -> bool:
    """Whether a program is a Python interpreter, by its name."""
    return bool(_PYTHON.fullmatch(os.path.basename(program)))


def environment_of(python: str) -> tuple[list[str], list[str]]:
    """Return the folders that an interpreter imports from, and the files that list its packages.

    One of those files changes whenever a package is installed, upgraded or removed.
    """
    folders, lists = [], []
    for folder in _search_path(python, stamp(python), os.environ.get("PYTHONPATH")):
        if not folder.endswith("-packages") or not os.path.isdir(folder):
            continue
        folders.append(folder)
        for name in sorted(os.listdir(folder)):
            path = f"{folder}/{name}"
            if name.endswith((".dist-info", ".egg-info")):
                lists.append(f"{path}/{'RECORD' if name.endswith('dist-info') else 'PKG-INFO'}")
            elif name.endswith(".pth") or name.startswith(_EDITABLE_FINDER):
                lists.append(path)
                folders += _linked_folders(Path(path))
    return folders, lists


def module_files(module: str, folders: list[str]) -> list[str]:
    """Return the files that importing a dotted name could run, from any of the folders."""
    files = []
    parts = module.split(".")
    for folder in folders:
        for part in parts:
            folder = f"{folder}/{part}"
            files.append(f"{folder}.py")
            if not os.path.isdir(folder):
                break
            files.append(f"{folder}/__init__.py")
        else:
            files.append(f"{folder}/__main__.py")
    return list(filter(os.path.isfile, files))


@lru_cache(maxsize=16)
def _search_path(python: str, *_what_it_depends_on: object) -> tuple[str, ...]:
    is_ours = os.path.dirname(python) == os.path.dirname(sys.executable)
    if is_ours and os.path.realpath(python) == os.path.realpath(sys.executable):
        return tuple(sys.path)
    with suppress(OSError, subprocess.SubprocessError, ValueError, TypeError):
        answer = subprocess.run(
            [python, "-c", _ASK_FOR_PATH],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            cwd="/",
            timeout=_ASKING_S,
            check=True,
        )
        return tuple(map(str, json.loads(answer.stdout)))
    return ()


def _linked_folders(file: Path) -> list[str]:
    """Return where a `.pth` file or an editable install's finder leads."""
    with suppress(OSError, ValueError):
        if file.suffix == ".pth":
            paths = [str(file.parent / line) for line in file.read_text().splitlines() if line]
        else:
            paths = [os.path.dirname(x) for x in _QUOTED_PATH.findall(file.read_text())]
        return list(filter(os.path.isdir, paths))
    return []
