"""A program on a device: which of its files go there, and how recordings reach it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from earbench.errors import EarbenchError, ToolError
from earbench.runs import Problem
from earbench.targets.target import TargetLostError
from earbench.tools.files import ToolFiles, signature
from earbench.tools.tool import Clip, Output

if TYPE_CHECKING:
    from earbench.targets.device import Device


@dataclass(frozen=True)
class Deployment:
    """What a command needs on a device. Without a `program`, it is one of the device's own."""

    files: tuple[Path, ...]
    listed: tuple[Path, ...]
    program: Path | None

    @classmethod
    def of(cls, words: Sequence[str], listed: Sequence[Path], folder: Path) -> Self:
        """Take what `deploy` lists, and what the command takes from the suite's `folder`."""
        theirs = [word for word in words[1:] if f"{folder}/" in word]
        found = ToolFiles.gather(listed, theirs, folder)
        files = [*found.inputs, *found.named]
        name = words[0].replace("\\", "/")
        path = folder / name
        program = next((x for x in files if x == path or x.name == name), None)
        is_the_suites = not name.startswith("/") or path.is_relative_to(folder)
        if not program and is_the_suites and path.is_file():
            program = path
        return cls((*files, *filter(None, [program])), tuple(listed), program)

    def adapt(self, words: Sequence[str], device: "Device") -> list[str]:
        """Point a command at the copies: its program, and arguments that are a listed path."""
        adapted = [device.tool_file(self.program) if self.program else words[0]]
        if adapted[0].startswith("~/"):
            adapted[0] = device.target.abilities.home + adapted[0][1:]
        for word in words[1:]:
            option, equals, value = word.rpartition("=")
            if value.startswith("/") and any(map(Path(value).is_relative_to, self.listed)):
                word = option + equals + device.tool_file(Path(value))
            adapted.append(word)
        return adapted


def in_mini_batches(
    clips: Sequence[Clip],
    device: "Device",
    most: int,
    work: Callable[[Sequence[Clip]], list[Output]],
) -> list[Output]:
    """Give `work` as many clips at a time as the device may hold."""
    sizes = [(signature(clip.path) or [0])[0] for clip in clips]
    outputs: list[Output] = []
    for part in device.batches(
        [(x.path, size) for x, size in zip(clips, sizes, strict=True)], most
    ):
        try:
            if refusal := device.refusal(sum(sizes[part])):
                raise EarbenchError(refusal)
            outputs += work(clips[part])
        except TargetLostError:
            raise
        except EarbenchError as error:
            problem = Problem("tool" if isinstance(error, ToolError) else "input", str(error))
            outputs += [Output(error=problem)] * len(clips[part])
    return outputs
