"""Getting each recording ready once, however many cases use it."""

import threading
from pathlib import Path
from typing import NamedTuple

from earbench.audio import Audio, AudioInfo, measure_audio, read_audio
from earbench.errors import AudioError
from earbench.runner.case import Case
from earbench.runner.excerpts import read_excerpt
from earbench.runs import Problem, RecordingFacts
from earbench.support.cache import Cache, data_digest, file_digest
from earbench.support.dependencies.states import own_version, stamp


class Prepared(NamedTuple):
    """A recording's facts, with what is wrong with it, if anything."""

    facts: RecordingFacts
    warnings: tuple[str, ...] = ()
    problem: Problem | None = None


class Recordings:
    """Downloads, checks and measures recordings. Threads may share it."""

    def __init__(self, cache: Cache | None) -> None:
        self._cache = cache
        self._locks: dict[Path, threading.Lock] = {}
        self._prepared: dict[tuple[Path, str | None], Prepared] = {}
        self._last = threading.local()

    def prepare(self, case: Case) -> Prepared:
        """Return the facts of a case's recording."""
        key = case.path, case.checksum
        with self._locks.setdefault(case.path, threading.Lock()):
            if key not in self._prepared:
                try:
                    self._prepared[key] = self._examine(case)
                except AudioError as error:
                    problem = Problem("input", str(error))
                    self._prepared[key] = Prepared(RecordingFacts(str(case.path)), (), problem)
            return self._prepared[key]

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

    def _examine(self, case: Case) -> Prepared:
        if case.uri:
            from earbench.support.download import ensure_downloaded

            ensure_downloaded(case.uri, case.checksum, case.path)
        if self._cache and case.path.is_file():
            # Measuring a compressed recording decodes all of it.
            before, digest = stamp(str(case.path)), file_digest(case.path)
            key = data_digest("recording", digest, own_version())
            known = self._cache.get(key)
            info = AudioInfo(**known) if known else measure_audio(case.path)
            if not known and not info.flaw and stamp(str(case.path)) == before:
                self._cache.put(key, vars(info))
        else:
            info, digest = measure_audio(case.path), file_digest(case.path)
        facts = RecordingFacts(
            str(case.path), digest, info.duration, info.sample_rate, info.channels
        )
        return Prepared(facts, (info.flaw,) if info.flaw else ())
