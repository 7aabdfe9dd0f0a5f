"""Answering `fingerprint query`: for a file, for its fragments, or for a stream."""

import os
import select
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from earbench.audio import Samples, open_audio
from earbench.errors import AudioError, EarbenchError
from earbench.fingerprint import Index, Match

FRAGMENT_S = 30

# A last fragment shorter than this is only a codec's padding.
_SHORTEST_FRAGMENT_S = 0.25
# A stream is live once it has kept us waiting this long, beyond what so fast a one would.
_LIVE_WAIT_S = 0.5
_FASTEST_LIVE_SPEED = 20
_ANNOUNCE_EVERY_S = 1.0
_LOUDEST_SAMPLE = 1e10
_RAW_ADVICE = (
    "Standard input takes raw mono float32 samples, as from "
    "`ffmpeg -i FILE -ac 1 -ar 16000 -f f32le -`."
)

# Where each piece of a recording begins, in seconds, and its matches.
Answers = list[tuple[float, list[Match]]]


def answer_file(
    job: tuple[Path, list[str]], *, index: Index, min_score: float, fragmented: bool
) -> Answers | AudioError:
    """Match a file, leaving out the tracks that are named with it."""
    path, exclude = job
    try:
        if not fragmented:
            return [(0.0, index.query(path, min_score=min_score, exclude=exclude))]
        with open_audio(path) as stream:
            rate = stream.sample_rate
            return [
                (offset, index.query_samples(piece, rate, min_score=min_score, exclude=exclude))
                for offset, piece in fragments(stream.blocks(), rate)
            ]
    except AudioError as error:
        return error


def fragments(blocks: Iterable[Samples], sample_rate: int) -> Iterator[tuple[float, Samples]]:
    """Cut sound into pieces of `FRAGMENT_S`, and yield each with its start in seconds."""
    size, offset = FRAGMENT_S * sample_rate, 0.0
    waiting: list[Samples] = []
    for block in blocks:
        waiting.append(block)
        while sum(map(len, waiting)) >= size:
            samples = np.concatenate(waiting)
            yield offset, samples[:size]
            waiting, offset = [samples[size:]], offset + FRAGMENT_S
    if not offset or sum(map(len, waiting)) >= _SHORTEST_FRAGMENT_S * sample_rate:
        yield offset, np.concatenate(waiting)


def follow_stream(index: Index, sample_rate: int, min_score: float) -> Iterator[list[Match]]:
    """Yield the matches on standard input as they end and, if it is live, as they begin too."""
    listener = index.listen(sample_rate, min_score=min_score)
    waited = unannounced_s = 0.0
    asked = time.monotonic()
    try:
        for samples in stdin_samples():
            heard_s = len(samples) / sample_rate
            waited += time.monotonic() - asked - heard_s / _FASTEST_LIVE_SPEED
            waited = min(max(waited, 0), 2 * _LIVE_WAIT_S)
            unannounced_s += heard_s
            yield listener.hear(samples)
            if waited >= _LIVE_WAIT_S and unannounced_s > (_ANNOUNCE_EVERY_S if heard_s else 0):
                unannounced_s = 0
                yield listener.announce()
            asked = time.monotonic()
    except KeyboardInterrupt:
        # This is how a live stream ends, so what was playing still gets its line.
        yield listener.finish()
        raise
    yield sorted(listener.finish(), key=lambda match: -match.score)


def stdin_samples() -> Iterator[Samples]:
    """Yield samples as they arrive, and none at all from time to time while the stream stalls."""
    if sys.stdin is None or sys.stdin.isatty():
        raise EarbenchError(f"Name a recording, a folder or a list. {_RAW_ADVICE}")
    descriptor, rest, is_empty = sys.stdin.fileno(), b"", True
    while True:
        if not select.select([descriptor], [], [], _LIVE_WAIT_S)[0]:
            yield np.empty(0, np.float32)
            continue
        if not (arrived := os.read(descriptor, 1 << 18)):
            break
        if is_empty and arrived.startswith(
            (b"RIFF", b"fLaC", b"OggS", b"FORM", b"ID3\3", b"ID3\4")
        ):
            raise EarbenchError(
                f"Standard input holds an audio file; name it instead. {_RAW_ADVICE}"
            )
        content, is_empty = rest + arrived, False
        samples = np.frombuffer(content, "<f4", len(content) // 4)
        rest = content[samples.nbytes :]
        if not (np.abs(samples) < _LOUDEST_SAMPLE).all():
            raise EarbenchError(f"Standard input holds numbers that are no samples. {_RAW_ADVICE}")
        yield samples
    if is_empty:
        raise EarbenchError(f"Name a recording, since standard input is empty. {_RAW_ADVICE}")
