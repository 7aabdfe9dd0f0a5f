"""What the steps of a pass have found, and the journal that keeps it for `--resume`."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from earbench.commands.batch.metric_lines import Observed
from earbench.errors import EarbenchError

# Of the journal and the working folder. A run of another version is not resumed.
VERSION = 1
SET_UP, PREPARE, JUDGE, CONCLUDE = "set up", "prepare", "judge", "conclude"


@dataclass
class Notes:
    """What one stage found. The notes of `JUDGE` include those of the batch's own commands."""

    observed: Observed = field(default_factory=Observed)
    warnings: list[str] = field(default_factory=list)
    # From the built-in steps: the items and classes listed, and the items and batches cut.
    listed: int | None = None
    classes: int | None = None
    cut_from: int | None = None
    cut_into: int | None = None
    # By the files compared: {"name", "items", "ranks", "width", "tops"}.
    compared: dict[str, dict[str, Any]] = field(default_factory=dict)
    # Each is {"name", "top", "hits"}; and FAI-PEP's totals, as (value, unit).
    pooled: list[dict[str, Any]] = field(default_factory=list)
    totals: dict[str, tuple[float, str]] = field(default_factory=dict)
    # Why the next batch may not be prepared early, if a preparation has shown a reason.
    sharing: str | None = None
    # Of the batch's own commands: "target", "wall_s", "cpu_s", "peak_rss_mb", "target_mb",
    # "attempts" and "overlapped".
    spent: dict[str, Any] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        """Return what is not empty, as JSON data."""
        return {name: x for name, x in vars(self).items() if x} | {"observed": vars(self.observed)}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        """Undo `to_json`."""
        parts: dict[str, Any] = {"observed": Observed(**data["observed"])}
        return cls(**data | parts)


class Journal:
    """The stages that are done, by stage and batch. One is done once its whole line is written."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.done: dict[tuple[str, int], Notes] = {}
        content = path.read_bytes() if path.exists() else b""
        whole = content[: content.rfind(b"\n") + 1]
        self._size = len(whole)
        try:
            for line in whole.splitlines():
                stage, index, notes = json.loads(line)
                self.done[stage, index] = Notes.from_json(notes)
        except (ValueError, TypeError, KeyError) as error:
            raise EarbenchError(f"{path}: this is damaged. Run again without --resume.") from error

    def add(self, stage: str, index: int, notes: Notes) -> None:
        """Record a stage as done."""
        line = json.dumps([stage, index, notes.to_json()]).encode() + b"\n"
        # A full disk may have left half a line, which this one replaces.
        with self._path.open("ab") as file:
            if file.tell() != self._size:
                file.truncate(self._size)
            file.write(line)
        self._size += len(line)
        self.done[stage, index] = notes

    def batches(self, stage: str) -> dict[int, Notes]:
        """Return the notes of one stage, in the order of the batches."""
        indices = sorted(index for done, index in self.done if done == stage)
        return {index: self.done[stage, index] for index in indices}
