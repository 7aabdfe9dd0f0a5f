"""Reading the manual's fenced blocks, and running them as a reader would.

A comment on the line before a block says more about it:

    <!-- file: NAME -->     the reader saves it under this name
    <!-- exits 1 -->        it ends with this code
    <!-- until: TEXT -->    the reader presses Ctrl-C once it has printed this
    <!-- needs: WHAT -->    it needs hardware or the network, or else these programs on PATH
"""

import os
import re
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [
    ROOT / "README.md",
    *sorted(page for page in DOCS.glob("**/*.md") if page.parent.name != "generated"),
    *sorted(ROOT.glob("examples/*/*.md")),
]

_BLOCK = re.compile(r"^(?:<!-- ([^\n]*) -->\n)?```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_DEVICES = {"ssh://recorder": "EARBENCH_TEST_SSH", "adb://R58M12ABCDE": "EARBENCH_TEST_ADB"}


@dataclass(frozen=True)
class Block:
    note: str
    language: str
    text: str

    def said(self, key):
        return self.note.removeprefix(key).strip() if self.note.startswith(key) else None

    @property
    def is_runnable(self):
        needs = self.said("needs:")
        is_equipped = needs is None or all(map(shutil.which, needs.split(", ")))
        has_devices = all(os.environ.get(x) for name, x in _DEVICES.items() if name in self.text)
        return self.language in ("sh", "console", "python") and is_equipped and has_devices


def blocks_of(page):
    return [Block(*found.groups("")) for found in _BLOCK.finditer(page.read_text())]


def follow(page, folder):
    """Carry out a page in a folder, and return what each block of commands printed."""
    outputs, code = [], ""
    for block in blocks_of(page):
        if name := block.said("file:"):
            (folder / name).write_text(block.text)
        elif not block.is_runnable:
            continue
        elif block.language == "python":
            code += block.text
        elif last_words := block.said("until:"):
            outputs.append(_run_until(block.text.split(), last_words, folder))
        elif block.language == "console":
            outputs.append(_check_console(block, folder))
        else:
            outputs.append(_run(["sh", "-ec", _as_equipped(block.text)], block, folder))
    if code:
        _run([sys.executable, "-c", code], Block("", "python", code), folder)
    return outputs


def _check_console(block, folder):
    """What the page shows under a command must be what it prints."""
    printed = ""
    for step in f"\n{block.text}".split("\n$ ")[1:]:
        command, _, shown = step.partition("\n")
        printed = _run(["sh", "-ec", command], block, folder)
        assert not shown.strip() or printed.strip() == shown.strip(), command
    return printed


def _run_until(words, last_words, folder):
    printed = ""
    with subprocess.Popen(
        words, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        while last_words not in printed and (line := process.stdout.readline()):
            printed += line
        process.send_signal(signal.SIGINT)
    assert last_words in printed, printed
    return printed


def _as_equipped(text):
    """Name the test devices, and leave out the peers, which the tests do not install."""
    text = text.replace("--tool fingerprint olaf audfprint", "--tool fingerprint")
    for name, variable in _DEVICES.items():
        text = text.replace(name, name[:6] + os.environ.get(variable, ""))
    return text


def _run(words, block, folder):
    # The cache folder stays the same, or Matplotlib would list the fonts again for every page.
    cache = {"XDG_CACHE_HOME": str(Path.home() / ".cache")}
    environment = cache | os.environ | {"HOME": str(folder)}
    done = subprocess.run(
        words, cwd=folder, env=environment, capture_output=True, text=True, timeout=600
    )
    expected = int(block.said("exits") or 0)
    assert done.returncode == expected, f"{block.text}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def row(text, *first):
    """Return the cells of the table's row that starts with these."""
    rows = (re.split(r"\s{2,}", line.strip()) for line in text.splitlines())
    return next(cells for cells in rows if tuple(cells[: len(first)]) == first)


def written(page, language):
    return [block.text for block in blocks_of(DOCS / page) if block.language == language]


def table(page, heading):
    """Return the cells of the first table under a heading, without its header."""
    text = (DOCS / page).read_text().partition(f"# {heading}\n")[2]
    rows = re.search(r"(?:^\|.*\n)+", text, re.MULTILINE)[0].splitlines()[2:]
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in rows]


def quoted(cell):
    return re.findall(r"`([^`]+)`", cell)


def defined(code):
    exec(code, names := {})
    return names


def calls(*rows):
    keys = ("start", "end", "label", "score", "low", "high")
    return [dict(zip(keys, row, strict=False)) for row in rows]
