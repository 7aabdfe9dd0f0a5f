"""The steps that list a labelled folder and cut it into batches. A row is `class,label,path`."""

import os
import random
import unicodedata
from argparse import Namespace
from functools import lru_cache
from pathlib import Path

from earbench.commands.batch.journal import Notes
from earbench.commands.batch.steps.catalogue import SORTED_FOLDERS
from earbench.commands.batch.steps.destinations import StepFiles
from earbench.errors import EarbenchError
from earbench.formats.tables.delimited import commonest_separator, split_rows
from earbench.formats.text import decode, quoted
from earbench.support.folders import files_under, subfolders

_IMAGENET_CLASSES = 1000
_CLUTTER = frozenset(("thumbs.db", "desktop.ini"))
_HEADINGS = frozenset(("folder", "class", "category", "synset", "wnid", "id", "name", "label"))


def list_items(options: Namespace, seed: int, files: StepFiles, notes: Notes) -> None:
    """Write a row for each file in the folders of `options.folder`, which are the classes."""
    root = options.folder.absolute()
    if not root.is_dir():
        raise EarbenchError(f"{root}: there is no such folder. It should hold one for each class.")
    folders = [path.name for path in subfolders(root)]
    classes = _classes(options.classes, folders, root, notes)
    rng = random.Random(seed)
    items = []
    for number, (folder, label) in enumerate(classes):
        paths = _files_in(root / folder)
        if options.shuffle:
            rng.shuffle(paths)
        label = os.fsdecode(" ".join(label.replace(",", ";").split()).encode(errors="replace"))
        items += [(f"{number},{label},", path) for path in paths[: options.limit_per_category]]
    if options.shuffle:
        rng.shuffle(items)
    items = items[: options.limit]
    if not items:
        raise EarbenchError(f"{root}: no class has a file. Put each class in a folder of its own.")
    if broken := next((path for _, path in items if "\n" in path or "\r" in path), None):
        raise EarbenchError(f"{broken!r}: a list cannot hold a line break. Rename the file.")
    if options.limit and len(items) < options.limit:
        notes.warnings.append(
            f"{root}: {options.limit:,} items are wanted, and it has {len(items):,}."
        )
    files.write_lines(options.output, (start + path for start, path in items))
    if options.paths:
        files.write_lines(options.paths, (path for _, path in items))
    notes.listed, notes.classes = len(items), len(classes)


def cut_items(options: Namespace, index: int, repeat: int, files: StepFiles, notes: Notes) -> None:
    """Write the rows of one batch. Every row is in exactly one of the `repeat` batches."""
    status = options.labels.stat()
    rows = _rows(options.labels, (status.st_size, status.st_mtime_ns, status.st_ino))
    if not rows:
        raise EarbenchError(f"{options.labels}: there are no items to cut into batches.")
    if options.size and options.size * repeat < len(rows):
        raise EarbenchError(
            f"{repeat:,} batches of {options.size:,} would leave out some of the {len(rows):,} "
            f"items. Raise `repeat` to {-(-len(rows) // options.size):,}, or list fewer."
        )
    size, larger = (options.size, 0) if options.size else divmod(len(rows), repeat)
    start = index * size + min(index, larger)
    batch = rows[start : start + size + (index < larger)]
    needed = -(-len(rows) // size) if options.size else min(repeat, len(rows))
    if not batch or notes.cut_into not in (None, needed):
        raise EarbenchError(f"{options.labels}: cut the same list, in one way, for every batch.")
    notes.cut_from, notes.cut_into = len(rows), needed
    files.write_lines(options.output, batch)
    paths = [row.split(",", 2)[-1] for row in batch]
    if options.paths:
        files.write_lines(options.paths, paths)
    if options.files:
        _gather([options.labels.parent / path for path in paths], options.files, files)


def read_rows(path: Path) -> list[str]:
    """Return the lines of a list. File names keep their bytes."""
    lines = path.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines()
    return [os.fsdecode(line) for line in lines if line.strip()]


@lru_cache(maxsize=1)
def _rows(path: Path, _signature: object) -> list[str]:
    return read_rows(path)


def _gather(paths: list[Path], folder: Path, files: StepFiles) -> None:
    """Make `folder` hold these files alone, under names that sort in the order of the rows."""
    files.empty_folder(folder, paths)
    for number, path in enumerate(paths):
        if not path.is_file():
            raise EarbenchError(f"{path}: this listed item is not a file.")
        (folder / f"{number:08}{path.suffix}").symlink_to(path.absolute())


def _files_in(folder: Path) -> list[str]:
    files = files_under(folder) if folder.is_dir() else []
    return [str(path) for path in files if path.name.lower() not in _CLUTTER]


def _classes(
    path: Path | None, folders: list[str], root: Path, notes: Notes
) -> list[tuple[str, str]]:
    """Return each class's folder and label, in the order of the model's scores."""
    if path == SORTED_FOLDERS and len(folders) != _IMAGENET_CLASSES:
        notes.warnings.append(
            f"{root} has {len(folders):,} folders, not ImageNet's {_IMAGENET_CLASSES:,}. They are "
            "numbered in sorted order, which is wrong for a model that knows other classes too."
        )
    if path in (None, SORTED_FOLDERS, Path()):
        return [(folder, folder) for folder in folders]
    assert path
    text = decode(path.read_bytes(), str(path))
    separator = commonest_separator(text)
    rows = list(split_rows(text, separator if separator in text else ",", str(path)))
    # A file system may spell accents in another way than an editor does.
    present = {_plain(os.fsencode(x).decode(errors="surrogateescape")): x for x in folders}
    classes: dict[str, str] = {}
    absent: list[str] = []
    for line, cells in rows:
        name, *labels = (_plain(cell.strip()) for cell in cells)
        if name not in present and name.split(" ")[0] in present:
            name, _, label = name.partition(" ")
            labels.insert(0, label)
        headings = (name, *labels[:1]) if classes else (name,)
        is_header = name not in present and {x.casefold() for x in headings} <= _HEADINGS
        if is_header and len(absent) == len(classes) and (labels or not classes):
            # What came before a header was a title.
            classes, absent = {}, []
            continue
        if (folder := present.get(name, name)) in classes:
            raise EarbenchError(f"{path}, line {line}: the folder {quoted(name)} is listed twice.")
        classes[folder] = ", ".join(filter(None, labels)) or folder
        absent += [] if name in present else [f"{quoted(name)} on line {line}"]
    if folders and len(absent) == len(classes):
        raise EarbenchError(f"{path}: no row names a folder of {root}. A row is `folder,label`.")
    if unlisted := [folder for folder in folders if folder not in classes]:
        notes.warnings.append(
            f"{path} does not list {len(unlisted):,} of the folders, such as {unlisted[0]!r}. "
            "Their files are left out."
        )
    if absent:
        notes.warnings.append(
            f"{path}: {len(absent):,} of the classes have no folder, such as {absent[0]}. "
            "Each still takes a class number: remove any row that is not a class."
        )
    return list(classes.items())


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name)
