"""Identifiers that earbench knows how to drive."""

import json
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
}
