"""Getting each recording ready once, however many cases use it."""

import threading
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from earbench.audio import Audio, AudioInfo, measure_audio, read_audio
from earbench.errors import AudioError
from earbench.runner.case import Case
from earbench.runner.excerpts import read_excerpt
from earbench.runs import Problem, RecordingFacts
from earbench.support.cache import Cache, data_digest, file_digest
from earbench.support.dependencies.states import own_version, stamp

# The facts of this many recordings are remembered. The cases of one mostly follow each other.
_MOST_REMEMBERED = 4096
_LOCKS = 1024


class Prepared(NamedTuple):
    """A recording's facts, with what is wrong with it, if anything."""

    facts: RecordingFacts
    warnings: tuple[str, ...] = ()
    problem: Problem | None = None


class Recordings:
    """Downloads, checks and measures recordings. Threads may share it."""

    def __init__(self, cache: Cache | None) -> None:
        self._cache = cache
        self._locks = [threading.Lock() for _ in range(_LOCKS)]
        self._remembered = lru_cache(_MOST_REMEMBERED)(self._examine)
        self._last = threading.local()

    def prepare(self, case: Case) -> Prepared:
        """Return the facts of a case's recording."""
        if not case.tool.traits.takes_audio:
            return _examine_other_file(case.path)
        with self._locks[hash(case.path) % _LOCKS]:
            return self._remembered(case.path, case.uri, case.checksum)

    def sound(self, case: Case) -> Audio:
        """Decode a case's recording or excerpt, once for a thread's successive cases."""
        key = case.path, case.excerpt
        kept: dict[object, Audio] = vars(self._last).setdefault("sounds", {})
        if key not in kept:
            kept.clear()
            if case.excerpt:
                duration = case.facts.duration if case.facts else None
                kept[key] = read_excerpt(case.path, *case.excerpt, duration)
            else:
                kept[key] = read_audio(case.path, mono=False)
        return kept[key]

    def _examine(self, path: Path, uri: str | None, checksum: str | None) -> Prepared:
        try:
            if uri:
                from earbench.support.download import ensure_downloaded

                ensure_downloaded(uri, checksum, path)
            info, digest = self._measure(path)
        except AudioError as error:
            return Prepared(RecordingFacts(str(path)), (), Problem("input", str(error)))
        facts = RecordingFacts(str(path), digest, info.duration, info.sample_rate, info.channels)
        return Prepared(facts, (info.flaw,) if info.flaw else ())

    def _measure(self, path: Path) -> tuple[AudioInfo, str]:
        if not self._cache or not path.is_file():
            return measure_audio(path), file_digest(path)
        # Measuring a compressed recording decodes all of it.
        before, digest = stamp(str(path)), file_digest(path)
        key = data_digest("recording", digest, own_version())
        known = self._cache.get(key)
        info = AudioInfo(**known) if known else measure_audio(path)
        if not known and not info.flaw and stamp(str(path)) == before:
            self._cache.put(key, vars(info))
        return info, digest


def _examine_other_file(path: Path) -> Prepared:
    try:
        return Prepared(RecordingFacts(str(path), file_digest(path)))
    except OSError as error:
        problem = Problem("input", f"{path}: {error.strerror}.")
        return Prepared(RecordingFacts(str(path)), (), problem)
