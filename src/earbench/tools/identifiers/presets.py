"""Identifiers that earbench knows how to drive.

The presets were checked against Olaf e5d89fb, audfprint cb03ba9 and Panako 2.1 (b602429). Panako
was compiled from its unchanged source with Java 17 and without Gradle, with TarsosDSP 2.5,
JGaborator 0.7, lmdbjava 0.9.1 and LMDB 0.9.24.
"""

import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field

_NUMBER = r"-?[\d.]+"


@dataclass(frozen=True)
class Preset:
    """Commands as a suite would write them, and what a suite has no keys for."""

    executables: tuple[str, ...]
    commands: Mapping[str, str]
    result_regex: str
    formats: tuple[str, ...] = ()
    settings_files: Mapping[str, str] = field(default_factory=dict)
    # See the fields of `ProgramIdentifier` and `Program` that have these names.
    numbers_references: bool = False
    needs: tuple[str, ...] = ()
    receipt: str | None = None


def _panako(strategy: str, more_settings: str = "") -> Preset:
    """Drive one of Panako's algorithms. Java ignores `HOME`, so each command names the folders.

    There is no `delete`, since Panako's own leaves the track in the index.
    """
    settings = (
        f"STRATEGY={strategy} {strategy}_STORAGE=LMDB {strategy}_LMDB_FOLDER={{index}}/db "
        # With cached prints it would answer a file that it knows without hearing it.
        f"{strategy}_CACHE_FOLDER={{index}}/cache {strategy}_CACHE_TO_FILE=FALSE "
        f"{strategy}_USE_CACHED_PRINTS=FALSE {more_settings}"
    )
    return Preset(
        executables=("panako",),
        commands={step: f"{step} {settings} {{sources}}" for step in ("store", "query")},
        # A row with a score of -1 means no match.
        result_regex=(
            rf"^\d+ ; \d+ ; (?P<file>.+?) ; (?P<start>{_NUMBER}) ; (?P<end>{_NUMBER}) ; "
            rf"(?P<label>.+) ; -?\d+ ; (?P<reference_start>{_NUMBER}) ; "
            rf"(?P<reference_end>{_NUMBER}) ; (?P<score>\d+) ; "
        ),
        formats=("flac", "m4a", "mp3", "ogg", "opus", "wav"),
        # It takes a name of digits for the track's number, so it would skip a second `01.mp3`.
        # It also hands each path to a shell, which misreads one with a `$` in it.
        numbers_references=True,
        needs=("ffmpeg",),
        receipt=r"(?m)^(\d+) ?; \d+ ?; ",
    )


PRESETS = {
    "olaf": Preset(
        executables=("olaf",),
        commands={
            "store": "store {source}",
            "query": "query {source}",
            "delete": "delete {source}",
        },
        # Its CSV does not quote paths, and a row with a count of 0 means no match.
        result_regex=(
            rf"^\d+ ,\d+ ,.*?, {_NUMBER}, (?P<score>[1-9]\d*) ,(?P<start>{_NUMBER}) ,"
            rf"(?P<end>{_NUMBER}), (?P<label>.+), \d+, (?P<reference_start>{_NUMBER}), "
            rf"(?P<reference_end>{_NUMBER})$"
        ),
        formats=("flac", "m4a", "mp3", "mp4", "ogg", "wav"),
        settings_files={
            ".olaf/olaf_config.json": json.dumps(
                {"db_folder": "{index}/", "cache_folder": "{index}/cache/"}
            )
        },
    ),
    # `ListenerIdentifier` builds the program that queries, and puts it in Python's place.
    "listener": Preset(
        executables=(sys.executable,),
        commands={
            "store": "-P -m earbench.tools.identifiers.listener_index store {index} {sources}",
            "query": "{index}/index.bin {source}",
            "delete": "-P -m earbench.tools.identifiers.listener_index delete {index} {sources}",
        },
        result_regex="",
    ),
    # It takes seconds to load its table, so each start is given many files.
    "audfprint": Preset(
        executables=("audfprint", "audfprint.py"),
        commands={
            "create": "new --dbase {index}/index.pklz {sources}",
            "store": "add --dbase {index}/index.pklz {sources}",
            "query": "match --dbase {index}/index.pklz --find-time-range {sources}",
            "delete": "remove --dbase {index}/index.pklz {sources}",
        },
        result_regex=(
            rf"^Matched +(?P<duration>{_NUMBER}) s starting at +(?P<start>{_NUMBER}) s in "
            rf"(?P<file>.+?) to time +(?P<reference_start>{_NUMBER}) s in (?P<label>.+) "
            r"with +(?P<score>\d+) of +\d+ common hashes"
        ),
    ),
    "panako": _panako("PANAKO"),
    # The size is Panako's built-in one. With the 103 of the file that it installs, it crashes.
    "panako-olaf": _panako("OLAF", "OLAF_FREQ_MAX_FILTER_SIZE=20"),
}
