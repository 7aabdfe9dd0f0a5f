"""A spec's groups of files: `files`, `input_files` and `output_files`."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from earbench.commands.batch.spec.json_files import checked
from earbench.commands.batch.spec.model import File
from earbench.commands.batch.spec.placeholders import (
    HOSTDIR,
    INDEX,
    TEMPDIR,
    TGTDIR,
    Scope,
    as_text,
    mark,
    marks_in,
    shown,
)
from earbench.commands.shared.options import StrPath
from earbench.errors import EarbenchError
from earbench.formats.text import quoted


@dataclass(frozen=True)
class FileReader:
    """Reads the groups of one test, and adds to its `warnings`."""

    scope: Scope
    spec_folder: Path
    root_model_dir: StrPath | None
    warnings: list[str]

    def group(
        self, fields: Mapping[str, Any], group: str, where: str, late: Collection[str]
    ) -> tuple[File, ...]:
        """Return a group's files. Their locations may use the placeholders in `late`."""
        files: dict[str, File] = {}
        is_output = group == "output_files"
        for name, entry in checked(fields.get(group, {}), dict, f"{where}.{group}").items():
            place = f"{where}.{group}.{name}"
            file = self._file(
                f"{group}.{name}", checked(entry, dict, place), place, late, is_output
            )
            if files.setdefault(file.key if is_output else file.filename, file) is not file:
                raise EarbenchError(f"{place}: another file is called {shown(file.filename)!r}.")
        return tuple(files.values())

    def _file(
        self, key: str, entry: dict[str, Any], place: str, late: Collection[str], is_output: bool
    ) -> File:
        for unknown in sorted(entry.keys() - {"filename", "location", "md5"}):
            self.warnings.append(f"{place}: `{unknown}` is ignored.")
        raw = entry.get("location", entry.get("filename") if is_output else None)
        if not raw:
            raise EarbenchError(f"{place}: say where the file is, with `location`.")
        location = self.scope.text(checked(raw, str, f"{place}.location"), place, late)
        stated = checked(entry.get("filename", ""), str, f"{place}.filename")
        filename = self.scope.text(stated, place, [INDEX] * (INDEX in late))
        filename = _inside(filename or PurePosixPath(location).name, place)
        md5 = self.scope.text(as_text(entry.get("md5") or ""), f"{place}.md5").strip().lower()
        if md5 and not re.fullmatch("[0-9a-f]{32}", md5):
            raise EarbenchError(f"{place}.md5: {quoted(md5)} is not 32 hexadecimal digits.")
        file = File(key, filename, location, md5 or None, place)
        if is_output:
            relative = location.removeprefix(mark(TGTDIR))
            relative = relative.lstrip("/") if relative != location else relative
            return replace(file, location=_inside(relative, place))
        return file if file.is_url else replace(file, location=self._on_host(location, raw, place))

    def _on_host(self, location: str, raw: str, where: str) -> str:
        if location.startswith((mark(HOSTDIR), mark(TEMPDIR))):
            return location
        if re.match(r"\w+://", location):
            raise EarbenchError(f"{where}: {shown(location)} is not a path or an http(s) URL.")
        if raw.startswith("//"):
            if not self.root_model_dir:
                raise EarbenchError(f"{where}: a location with // needs --root_model_dir FOLDER.")
            return str(Path(self.root_model_dir).absolute() / location[2:])
        # A path that was typed on the command line starts from where it was typed.
        return str(
            (Path.cwd() if self.scope.starts_with_given(raw) else self.spec_folder) / location
        )


def _inside(name: str, where: str) -> str:
    """Return a relative name, or refuse one that leads out of its folder."""
    path = PurePosixPath(name)
    is_marked = set(marks_in(name)) - {INDEX}
    if path.is_absolute() or ".." in path.parts or not path.parts or is_marked or "://" in name:
        raise EarbenchError(
            f"{where}: {shown(name)!r} is not a name within the target's folder. "
            "A filename is relative and has no `..`, and an output lies under {TGTDIR}."
        )
    return str(path)
