"""Answering `fingerprint query`: for a file, for its fragments, or for a stream."""

import os
import select
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earbench.audio import Samples, open_audio
from earbench.audio.raw import RAW_SAMPLE_RATE, RAW_SUFFIX, RawDecoder, has_header
from earbench.audio.source import UndecodableError
from earbench.commands.fingerprint.items import Complain, ItemOptions, index_folder
from earbench.errors import AudioError, EarbenchError
from earbench.fingerprint import MIN_SCORE, Index, Listener, Match
from earbench.fingerprint.analysis.extraction import StrPath
from earbench.fingerprint.store.catalogue import warn
from earbench.support.parallel import map_in_order, process_pool

_FRAGMENT_S = 30
# A last fragment shorter than this is only a codec's padding.
_SHORTEST_FRAGMENT_S = 0.25
# A stream is live once it has kept us waiting this long, beyond what so fast a one would.
_LIVE_WAIT_S = 0.5
_FASTEST_LIVE_SPEED = 20
_ANNOUNCE_EVERY_S = 1.0
_RAW_ADVICE = (
    "Standard input takes raw mono float32 samples, as from "
    "`ffmpeg -i FILE -ac 1 -ar 16000 -f f32le -`, or with `--bits 16` those of `-f s16le`."
)

# Where each piece of a recording begins, in seconds, and its matches.
Answers = list[tuple[float, list[Match]]]


@dataclass(frozen=True, kw_only=True)
class QueryOptions(ItemOptions):
    """The options of `fingerprint query`. Without items, samples come from standard input."""

    fragmented: bool = False
    all_places: bool = False
    no_identity_match: bool = False
    min_score: float = MIN_SCORE
    sample_rate: int = RAW_SAMPLE_RATE
    bits: int = 32


class Query(NamedTuple):
    """Which query matches belong to: its number of how many, its file, and where it begins."""

    number: int
    total: int
    path: str
    offset: float = 0.0


Answer = Callable[[Query, list[Match]], None]


def run_query(options: QueryOptions, answer: Answer, complain: Complain) -> None:
    """Call `answer` for each file, fragment or stretch of a stream, as soon as it is matched."""
    if options.bits not in (16, 32):
        raise EarbenchError(f"--bits must be 16, or 32 for floats, not {options.bits}.")
    with Index(index_folder(options.index), create=False) as index:
        if list(options.items) in ([], ["-"]):
            _query_stream(index, options, answer)
            return
        recordings = options.recordings(complain)
        _refuse_other_raw_files(options, recordings)
        jobs = [
            (Path(path), [str(path), identifier or ""] if options.no_identity_match else [])
            for path, identifier in recordings.items()
        ]
        match = partial(
            _answer_file,
            index=index,
            min_score=options.min_score,
            fragmented=options.fragmented,
            all_places=options.all_places,
        )
        with process_pool(options.threads, len(jobs)) as pool:
            results = zip(recordings, map_in_order(match, jobs, pool), strict=True)
            for number, (path, answers) in enumerate(results, 1):
                if isinstance(answers, Exception):
                    complain(str(answers))
                    continue
                for offset, matches in answers:
                    answer(Query(number, len(jobs), str(path), offset), matches)


def _refuse_other_raw_files(options: QueryOptions, recordings: Iterable[StrPath]) -> None:
    """Options that describe standard input must not seem to apply to a `.raw` file."""
    if (options.bits, options.sample_rate) == (32, RAW_SAMPLE_RATE):
        return
    for path in recordings:
        if Path(path).suffix.lower() == RAW_SUFFIX:
            raise EarbenchError(
                f"{path}: a .raw file is read as float32 at 16 kHz, and --bits and --sample-rate "
                "describe only standard input. Give the file there, with `< FILE`."
            )


def _query_stream(index: Index, options: QueryOptions, answer: Answer) -> None:
    sample_rate, min_score, all_places = options.sample_rate, options.min_score, options.all_places
    if options.fragmented:
        for offset, piece in _fragments(_stdin_samples(options.bits), sample_rate):
            matches = index.query_samples(
                piece, sample_rate, min_score=min_score, all_places=all_places
            )
            answer(Query(1, 1, "-", offset), matches)
        return
    has_matched = False

    def show(matches: list[Match]) -> None:
        nonlocal has_matched
        if matches:
            has_matched = True
            answer(Query(1, 1, "-"), matches)

    listener = index.listen(sample_rate, min_score=min_score, all_places=all_places)
    try:
        for matches in _follow_stream(listener, _stdin_samples(options.bits), sample_rate):
            show(matches)
    except KeyboardInterrupt:
        # This is how a live stream ends, so what was playing still gets its line.
        show(listener.finish())
        raise
    show(sorted(listener.finish(), key=lambda match: -match.score))
    if not has_matched:
        answer(Query(1, 1, "-"), [])


def _answer_file(
    job: tuple[Path, list[str]],
    *,
    index: Index,
    min_score: float,
    fragmented: bool,
    all_places: bool,
) -> Answers | AudioError:
    """Match a file, leaving out the tracks that are named with it."""
    path, exclude = job
    try:
        if not fragmented:
            return [
                (
                    0.0,
                    index.query(path, min_score=min_score, exclude=exclude, all_places=all_places),
                )
            ]
        match = partial(
            index.query_samples, min_score=min_score, exclude=exclude, all_places=all_places
        )
        with open_audio(path, raw=True) as stream:
            rate = stream.sample_rate
            return [
                (offset, match(piece, rate)) for offset, piece in _fragments(stream.blocks(), rate)
            ]
    except AudioError as error:
        return error


def _fragments(blocks: Iterable[Samples], sample_rate: int) -> Iterator[tuple[float, Samples]]:
    """Cut sound into pieces of `_FRAGMENT_S`, and yield each with its start in seconds."""
    size, offset = _FRAGMENT_S * sample_rate, 0.0
    waiting: list[Samples] = []
    for block in blocks:
        waiting.append(block)
        while sum(map(len, waiting)) >= size:
            samples = np.concatenate(waiting)
            yield offset, samples[:size]
            waiting, offset = [samples[size:]], offset + _FRAGMENT_S
    if not offset or sum(map(len, waiting)) >= _SHORTEST_FRAGMENT_S * sample_rate:
        yield offset, np.concatenate(waiting)


def _follow_stream(
    listener: Listener, stream: Iterable[Samples], sample_rate: int
) -> Iterator[list[Match]]:
    """Yield the matches in a stream as they end and, if it is live, as they begin too."""
    waited = unannounced_s = 0.0
    asked = time.monotonic()
    for samples in stream:
        heard_s = len(samples) / sample_rate
        waited += time.monotonic() - asked - heard_s / _FASTEST_LIVE_SPEED
        waited = min(max(waited, 0), 2 * _LIVE_WAIT_S)
        unannounced_s += heard_s
        yield listener.hear(samples)
        if waited >= _LIVE_WAIT_S and unannounced_s > (_ANNOUNCE_EVERY_S if heard_s else 0):
            unannounced_s = 0
            yield listener.announce()
        asked = time.monotonic()


def _stdin_samples(bits: int) -> Iterator[Samples]:
    """Yield samples as they arrive, and none at all from time to time while the stream stalls."""
    decoder = RawDecoder(
        bits, lambda doubt: warn(f"Warning: standard input: {doubt}. {_RAW_ADVICE}")
    )
    try:
        yield from map(decoder.decode, _stdin_bytes())
        decoder.finish()
    except UndecodableError as error:
        raise EarbenchError(f"Standard input: {error}. {_RAW_ADVICE}") from error


def _stdin_bytes() -> Iterator[bytes]:
    if sys.stdin is None or sys.stdin.isatty():
        raise EarbenchError(f"Name a recording, a folder or a list. {_RAW_ADVICE}")
    descriptor, is_empty = sys.stdin.fileno(), True
    while True:
        if not select.select([descriptor], [], [], _LIVE_WAIT_S)[0]:
            yield b""
            continue
        if not (arrived := os.read(descriptor, 1 << 18)):
            break
        if is_empty and has_header(arrived):
            raise EarbenchError(
                f"Standard input holds an audio file; name it instead. {_RAW_ADVICE}"
            )
        is_empty = False
        yield arrived
    if is_empty:
        raise EarbenchError(f"Name a recording, since standard input is empty. {_RAW_ADVICE}")
