"""The program that keeps the private index of `preset: listener`.

Its arguments are `store` or `delete`, the folder, and the references. It changes an ordinary index
in that folder, and then exports all of it.
"""

import sys
from pathlib import Path

from earbench.errors import EarbenchError
from earbench.fingerprint import Index
from earbench.fingerprint.export.folder import INDEX_NAME
from earbench.fingerprint.export.index_file import index_file
from earbench.fingerprint.export.tracks import read_tracks


def change_index(step: str, folder: Path, references: list[str]) -> list[str]:
    """Store or delete references, and return what is wrong with those that cannot be read."""
    errors = []
    with Index(folder / "stored") as index:
        if step == "store":
            errors = [outcome.error for outcome in index.store(references) if outcome.error]
        else:
            index.delete(references)
    tracks = read_tracks(folder / "stored", full_paths=True)
    (folder / INDEX_NAME).write_bytes(index_file(tracks))
    return errors


if __name__ == "__main__":
    try:
        sys.exit("\n".join(change_index(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])) or 0)
    except EarbenchError as error:
        sys.exit(str(error))
