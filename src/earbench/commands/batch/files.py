"""Finding a spec's files on the host: the model cache, downloads and checksums."""

from collections.abc import Iterator
from pathlib import Path

from earbench.commands.batch.spec.model import Benchmark, File
from earbench.commands.batch.spec.placeholders import marks_in, shown
from earbench.errors import EarbenchError
from earbench.support.cache import checksum_mismatch, data_digest, first_intact
from earbench.support.folders import files_under


class ModelCache:
    """Downloaded files, and those that the user put there instead."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._found: dict[tuple[str, str, str | None], Path] = {}

    def gather(self, benchmark: Benchmark) -> dict[str, Path]:
        """Fetch and check each file that is the same for all batches and that no step makes."""
        files = (x for x in (*benchmark.files, *benchmark.inputs) if not marks_in(x.location))
        is_prepared = bool(benchmark.set_up or benchmark.prepare)
        return {
            file.key: self.locate(file, file.location, shown(file.filename), benchmark)
            for file in files
            if file.is_url or file.md5 or not is_prepared or not _may_be_made(file, benchmark)
        }

    def locate(self, file: File, location: str, filename: str, benchmark: Benchmark) -> Path:
        """Return a checked copy of a file, given its location and name without marks."""
        if not file.is_url and Path(location).exists():
            require_md5(file, Path(location), EarbenchError)
            return Path(location)
        if not file.is_url and (marks_in(file.location) or not file.md5):
            made = " No step made it." if marks_in(file.location) else ""
            raise EarbenchError(f"{file.where}: there is no file {location}.{made}")
        key = location, filename, file.md5
        if key not in self._found:
            self._found[key] = self._from_cache(file, location, filename, benchmark)
        return self._found[key]

    def _from_cache(self, file: File, location: str, filename: str, benchmark: Benchmark) -> Path:
        from earbench.support.download import ensure_downloaded

        checksum = file.md5 and f"md5:{file.md5}"
        own = self._folder / (file.md5 or data_digest(location)[:32]) / Path(filename).name
        by_model = self._folder / benchmark.format / benchmark.name / filename
        # Without a checksum, a bare name could be another model's file.
        places = [own, by_model, *([self._folder / filename] if checksum else [])]
        if file.is_url and not checksum:
            # An earlier download is used only once the server has been asked about it.
            places.remove(own)
        if kept := first_intact(places, checksum):
            return kept
        wrong = (
            f" {path} has {checksum_mismatch(path, checksum)}, not {checksum}."
            for path in filter(Path.is_file, places)
        )
        advice = f"{''.join(wrong)} If you have the right file, copy it to {places[-1]}."
        if not file.is_url:
            raise EarbenchError(f"{file.where}: there is no file {location}.{advice}")
        try:
            ensure_downloaded(
                location, checksum, own, what="file", key="md5", failure=EarbenchError
            )
        except EarbenchError as error:
            raise EarbenchError(f"{file.where}: {error}{advice}") from error
        return own


def _may_be_made(file: File, benchmark: Benchmark) -> bool:
    """A step may write an input anywhere, and a model file where it names it."""
    named = (word for command in benchmark.set_up for word in command.words)
    return file in benchmark.inputs or any(file.key in x or file.location in x for x in named)


def require_md5(file: File, path: Path, failure: type[EarbenchError]) -> None:
    """Refuse a file that is not the one that the spec states."""
    if file.md5 and (found := checksum_mismatch(path, f"md5:{file.md5}")):
        raise failure(
            f"{file.where}: the checksum of {path} is {found}, not md5:{file.md5}. "
            "If the file was meant to change, update `md5`."
        )


def contents(name: str, path: Path) -> Iterator[tuple[str, Path]]:
    """Yield a file under its name on the target or, for a folder, each file in it."""
    files = files_under(path) if path.is_dir() else [path]
    for file in files:
        if not file.is_file():
            raise EarbenchError(f"{file}: this is not a file that can be sent.")
        yield name + str(file).removeprefix(str(path)), file
