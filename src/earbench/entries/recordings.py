"""Finding the recordings that annotation files are about."""

from pathlib import Path

from earbench.audio import AUDIO_SUFFIXES
from earbench.entries.sections import IncludeSection
from earbench.errors import EarbenchError
from earbench.formats import join_recordings, recording_name
from earbench.formats.corpus.recordings import tell_apart
from earbench.support.folders import children, files_under
from earbench.support.globs import find_files, is_glob, local_path


def find_recordings(include: IncludeSection, wanted: list[tuple[Path, str]]) -> list[Path]:
    """Find the audio for each (table, recording's name). What is absent gets its likeliest path."""
    folder = include.place.path.parent
    found: dict[tuple[Path, str], Path] = {}
    if include.audio is None:
        listings: dict[Path, dict[str, list[Path]]] = {}
        for table, name in wanted:
            if audio := _beside(table, name, listings):
                found[table, name] = audio
    if missing := [pair for pair in wanted if pair not in found]:
        candidates = candidate_recordings(include, folder)
        if include.audio and len(candidates) == len(wanted) == 1:
            return candidates
        taken = set(found.values())
        # A recording that has its labels beside it is not also that of another site's table.
        others = [str(path) for path in candidates if path not in taken]
        spelt = dict(zip(missing, tell_apart(missing), strict=True))
        joined: dict[str, str] = {}
        # A table named after a recording and one that lists it are not rivals for it.
        for is_namesake in (True, False):
            alike = [spelt[x] for x in missing if (x[1] == recording_name(x[0])) == is_namesake]
            try:
                joined |= join_recordings(others, dict.fromkeys(alike))
            except EarbenchError as error:
                raise EarbenchError(f"{error} An `audio:` key narrows the search.") from error
        for table, name in missing:
            likeliest = table.parent / name.replace("\\", "/")
            if table.suffix.lower() == ".data" and name == recording_name(table):
                likeliest = table.with_suffix("")
            elif likeliest.suffix.lower() not in AUDIO_SUFFIXES:
                likeliest = Path(f"{likeliest}.wav")
            found[table, name] = Path(joined.get(spelt[table, name], likeliest))
    return [found[pair] for pair in wanted]


def _beside(table: Path, name: str, listings: dict[Path, dict[str, list[Path]]]) -> Path | None:
    """Look for a recording at the path that a table gives, taken from the table's folder."""
    as_given = local_path(name, table.parent)
    for exact in (as_given, table.with_suffix("") if name == recording_name(table) else as_given):
        if exact.suffix.lower() in AUDIO_SUFFIXES and exact.is_file():
            return exact
    if as_given.parent not in listings:
        listings[as_given.parent] = {}
        for path in children(as_given.parent) if as_given.parent.is_dir() else ():
            if path.suffix.lower() in AUDIO_SUFFIXES:
                listings[as_given.parent].setdefault(path.stem.casefold(), []).append(path)
    stem = as_given.stem if as_given.suffix.lower() in AUDIO_SUFFIXES else as_given.name
    same_stem = sorted(listings[as_given.parent].get(stem.casefold(), []))
    if len(same_stem) > 1:
        raise EarbenchError(
            f"{table.name} may be about {' or '.join(path.name for path in same_stem)}. "
            "Say which with an `audio:` glob."
        )
    return same_stem[0] if same_stem else None


def candidate_recordings(include: IncludeSection, folder: Path) -> list[Path]:
    with include.place.blaming("audio" if include.audio else "from"):
        if include.audio and is_glob(include.audio, folder):
            return find_files(include.audio, folder, audio=AUDIO_SUFFIXES)
        root = local_path(include.audio or ".", folder)
        if root.is_file():
            return [root]
        return files_under(root, AUDIO_SUFFIXES)
