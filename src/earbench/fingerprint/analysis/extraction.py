"""Fingerprinting one file, and the cache files that keep fingerprints to be stored later."""

import io
import json
import os
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from earbench.audio import open_audio
from earbench.errors import AudioError, EarbenchError
from earbench.fingerprint.analysis.downsample import downsampled
from earbench.fingerprint.analysis.packing import (
    FORMAT_VERSION,
    SETTINGS,
    Fingerprint,
    blocks_in,
    fingerprint_sound,
)

StrPath = str | os.PathLike[str]
CACHE_SUFFIX = ".fingerprint"
_DAMAGE = (ValueError, KeyError, TypeError, EOFError, RuntimeError, OverflowError)
_ARRAYS = ("starts", "codes", "levels")


@dataclass(frozen=True)
class Origin:
    """Where a fingerprint came from. All but `path` may be unknown."""

    path: str
    identifier: str | None = None
    real_path: str | None = None
    # The file's size and times. The digest of its content is computed again only if these change.
    stamp: str | None = None
    digest: bytes | None = None

    @classmethod
    def of(cls, path: StrPath, identifier: str | None = None) -> "Origin":
        """Describe a file, which need not exist, without reading it."""
        try:
            status = Path(path).stat()
            stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
        except OSError:
            stamp = None
        return cls(absolute(path), identifier, os.path.realpath(path), stamp)


@dataclass(frozen=True)
class Extraction:
    """The result for one file. With neither fingerprint nor error, the file is unchanged."""

    origin: Origin
    fingerprint: Fingerprint | None = None
    duration: float = 0.0
    error: str | None = None
    cpu_s: float = 0.0


def absolute(path: StrPath) -> str:
    """Make a path absolute, keeping its links unless it steps back out of a folder."""
    full = Path(path).absolute()
    if ".." in full.parts[:-1]:
        return str(Path(os.path.realpath(full.parent), full.name))
    return os.path.normpath(full)


def content_digest(path: Path) -> bytes:
    """Return the digest of a file's bytes that an index keeps."""
    from earbench.support.cache import file_digest

    return bytes.fromhex(file_digest(path))[:16]


def extract(job: tuple[Origin, bytes | None]) -> Extraction:
    """Fingerprint a file, unless its content has the digest that is already known."""
    origin, known_digest = job
    path, began = Path(origin.path), time.thread_time()
    try:
        if origin.digest is None and path.is_file():
            origin = replace(origin, digest=content_digest(path))
        if known_digest and origin.digest == known_digest:
            return Extraction(origin)
        with open_audio(path, raw=True) as stream:
            fingerprint, duration = fingerprint_sound(downsampled(stream))
        return Extraction(origin, fingerprint, duration, cpu_s=time.thread_time() - began)
    except AudioError as error:
        return Extraction(origin, error=str(error))
    except OSError as error:
        return Extraction(origin, error=f"{path}: cannot read the recording: {error.strerror}.")


def cache_file(job: tuple[Origin, Path]) -> tuple[Extraction, bool]:
    """Fingerprint a file into a folder, unless it is there and unchanged; say if it was new."""
    from earbench.support.cache import data_digest

    origin, folder = job
    target = folder / f"{data_digest(origin.real_path)[:32]}{CACHE_SUFFIX}"
    try:
        kept = read_cached(target)
    except EarbenchError:
        kept = Extraction(Origin(origin.path))
    if kept.fingerprint and kept.fingerprint.extra is None:
        # It is of version 1. With the recording at hand, it can have extra peaks too.
        kept = Extraction(Origin(origin.path))
    if kept.origin.stamp and kept.origin.stamp == origin.stamp:
        origin = replace(origin, digest=kept.origin.digest)
    made = extract((origin, kept.origin.digest))
    is_new = made.fingerprint is not None
    if not is_new and not made.error:
        made = replace(kept, origin=made.origin)
    if not made.error and made.origin != kept.origin:
        write_cached(target, made)
    return made, is_new


def read_cached(path: Path) -> Extraction:
    """Read a cached fingerprint, or raise `EarbenchError` naming it."""
    import zipfile

    try:
        with np.load(path, allow_pickle=False) as arrays:
            facts = json.loads(arrays["facts"].tobytes())
            if facts["format_version"] > FORMAT_VERSION:
                raise EarbenchError(
                    f"{path}: this fingerprint has format version {facts['format_version']}, from "
                    f"a newer earbench; this one reads version {FORMAT_VERSION}. Upgrade earbench."
                )
            fingerprint = Fingerprint(*(arrays[name] for name in _ARRAYS))
            if facts.get("has_extra_peaks"):
                extra = Fingerprint(*(arrays[f"extra_{name}"] for name in _ARRAYS))
                fingerprint = replace(fingerprint, extra=extra)
        if facts["settings"] != SETTINGS or not fingerprint.is_consistent():
            raise ValueError(path)
        origin = Origin(**facts["origin"] | {"digest": bytes.fromhex(facts["origin"]["digest"])})
        duration = float(facts["duration"])
        if duration < 0 or blocks_in(duration) != fingerprint.blocks:
            raise ValueError(path)
        _require_text(origin)
        return Extraction(origin, fingerprint, duration)
    except OSError as error:
        raise EarbenchError(f"{path}: cannot read the fingerprint: {error.strerror}.") from error
    except (zipfile.BadZipFile, *_DAMAGE) as error:
        raise EarbenchError(
            f"{path}: this is not a cached fingerprint, or it is damaged. Run `cache` again."
        ) from error


def _require_text(origin: Origin) -> None:
    """Raise `TypeError` or `ValueError` unless the catalogue could store these names."""
    for name in (origin.path, origin.real_path or ""):
        if b"\0" in os.fsencode(name):
            raise ValueError(name)
    for text in (origin.identifier, origin.stamp):
        if text is not None:
            str.encode(text)


def write_cached(path: Path, extraction: Extraction) -> None:
    from earbench.support.cache import write_atomically

    origin, fingerprint = extraction.origin, extraction.fingerprint
    assert origin.digest is not None
    assert fingerprint is not None
    facts = {
        "format_version": FORMAT_VERSION,
        "settings": SETTINGS,
        "origin": vars(origin) | {"digest": origin.digest.hex()},
        "duration": extraction.duration,
        "has_extra_peaks": fingerprint.extra is not None,
    }
    arrays = {name: getattr(fingerprint, name) for name in _ARRAYS}
    if fingerprint.extra is not None:
        arrays |= {f"extra_{name}": getattr(fingerprint.extra, name) for name in _ARRAYS}
    content, encoded = io.BytesIO(), np.frombuffer(json.dumps(facts).encode(), np.uint8)
    np.savez(content, facts=encoded, **arrays)
    write_atomically(path, content.getvalue())
