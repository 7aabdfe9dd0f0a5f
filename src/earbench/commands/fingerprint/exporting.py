"""`fingerprint export`: an index as a kit for microcontrollers and browsers."""

from dataclasses import dataclass
from pathlib import Path

from earbench.commands.fingerprint.items import ItemOptions, index_folder
from earbench.errors import EarbenchError
from earbench.fingerprint import Index
from earbench.fingerprint.export.folder import write_kit
from earbench.fingerprint.export.index_file import index_file
from earbench.fingerprint.export.tracks import read_tracks


@dataclass(frozen=True, kw_only=True)
class ExportOptions(ItemOptions):
    """The items name stored tracks. With none, all are exported.

    Attributes:
        output: The kit's folder.
        c_array: Also write the index as C source.
        full_paths: Name tracks by their whole paths, and not by their files' names.
        titles: Name tracks by their artists and titles, where their files' tags give a title.
    """

    output: Path
    c_array: bool = False
    full_paths: bool = False
    titles: bool = False


@dataclass(frozen=True)
class Exported:
    """What a kit's index holds. `duration` is in seconds, and `silent` tracks have no peaks."""

    tracks: int
    duration: float
    index_bytes: int
    silent: list[str]


def export_kit(options: ExportOptions) -> Exported:
    """Write a kit from an index.

    Raises:
        EarbenchError: A track is not stored, there is none, or a file would be overwritten.
    """
    folder, paths = index_folder(options.index), None
    if options.items:
        with Index(folder, create=False) as index:
            paths = {track.path for track in index.tracks(options.stored_names(index, _refuse))}
    tracks = read_tracks(folder, paths, full_paths=options.full_paths, titles=options.titles)
    if not tracks:
        raise EarbenchError(f"{folder}: there is nothing to export. Store some recordings first.")
    content = index_file(tracks)
    write_kit(options.output.expanduser(), content, c_array=options.c_array)
    silent = [track.name for track in tracks if not len(track.peaks)]
    return Exported(len(tracks), sum(track.duration for track in tracks), len(content), silent)


def _refuse(problem: str) -> None:
    """A kit that lacked a track would pass for a whole one, so none is written."""
    raise EarbenchError(problem)
