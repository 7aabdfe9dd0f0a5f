"""Choosing, within a budget, the excerpts that a report embeds."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from earbench.core.events import Events
from earbench.errors import EarbenchError
from earbench.report.blocks import Sound
from earbench.report.html.excerpts import Source, Window, cut
from earbench.report.html.findings import Finding, Scene
from earbench.report.html.spectrogram import Picture, is_ultrasonic, make_picture
from earbench.support.parallel import map_in_threads

BUDGET_BYTES = 12_000_000
MOST_EXCERPTS = 150
_SHORTEST_S, _LONGEST_S = 3.0, 12.0
_ULTRASONIC_SCALE = 0.05
_FEWEST_SAMPLES = 16
# Each may hold a whole recording, to apply its condition.
_THREADS = 2

# A picture, or why there is none.
Excerpt = Picture | str


@dataclass(frozen=True, eq=False)
class _Wish:
    owner: Finding | Sound
    source: Source
    window: Window
    scene: Scene | None


def make_excerpts(owners: Sequence[Finding | Sound]) -> dict[Finding | Sound, Excerpt]:
    """Return excerpts for the first of the owners. Whoever is absent did not fit the budget."""
    wishes = (_wish(owner) for owner in owners if isinstance(owner, Sound) or owner.scene)
    excerpts: dict[Finding | Sound, Excerpt] = {}
    left_bytes, left_count = BUDGET_BYTES, MOST_EXCERPTS
    # Audio that is gone takes nothing from the budget, so more are then tried.
    while batch := list(islice(wishes, left_count)):
        by_source = defaultdict(list)
        for wish in batch:
            by_source[wish.source].append(wish)
        made = dict(chain(*map_in_threads(_fulfil, list(by_source.values()), _THREADS)))
        for wish in batch:
            if isinstance(excerpt := made[wish], Picture):
                left_bytes, left_count = left_bytes - excerpt.size, left_count - 1
            if left_bytes < 0:
                return excerpts
            excerpts[wish.owner] = excerpt
    return excerpts


def _fulfil(wishes: list[_Wish]) -> list[tuple[_Wish, Excerpt]]:
    try:
        return list(_pictures(wishes))
    except (EarbenchError, OSError) as error:
        return [(wish, str(error)) for wish in wishes]


def _pictures(wishes: list[_Wish]) -> Iterator[tuple[_Wish, Excerpt]]:
    for window, audio, start, as_heard in cut(wishes[0].source, [x.window for x in wishes]):
        for wish in (wish for wish in wishes if wish.window == window):
            if len(audio.samples) < _FEWEST_SAMPLES:
                yield wish, "this lies after the end of the recording."
                continue
            if scene := wish.scene:
                scene = scene._replace(
                    expected=as_heard(scene.expected), found=as_heard(scene.found)
                )
            if isinstance(sound := wish.owner, Sound):
                yield wish, make_picture(audio, start + sound.offset, None, sound.peak)
            else:
                yield wish, make_picture(audio, start, scene)


def _wish(owner: Finding | Sound) -> _Wish:
    if isinstance(owner, Sound):
        end = min(owner.end or math.inf, owner.start + _LONGEST_S)
        return _Wish(owner, Source(owner.path, owner.digest), (owner.start, end), None)
    assert owner.scene
    source = Source.of(owner.case)
    window = _window(owner.scene, source.duration, owner.case.audio.sample_rate or 0)
    return _Wish(owner, source, window, owner.scene)


def _window(scene: Scene, duration: float, sample_rate: int) -> Window:
    """Frame what an entry is about, and what is nearest to it if both fit."""
    expected = scene.expected.select(np.array(scene.focus_expected, np.intp))
    focus = Events.concatenate([expected, scene.found.select(np.array(scene.focus_found, np.intp))])
    highest = float(np.fmax.reduce(np.append(focus.high, np.nan)))
    scale = _ULTRASONIC_SCALE if is_ultrasonic(sample_rate, highest) else 1.0
    longest = _LONGEST_S * scale
    span: Window | None = None
    for start, end in zip(
        np.fmin(focus.start, focus.end), np.fmax(focus.start, focus.end), strict=True
    ):
        joined = (min(span[0], start), max(span[1], end)) if span else (start, end)
        if not math.isnan(start) and (span is None or joined[1] - joined[0] < 0.6 * longest):
            span = float(joined[0]), float(joined[1])
    first, last = span or (0.0, longest)
    length = min(max(1.5 * (last - first), _SHORTEST_S * scale), longest)
    start = first - max((length - (last - first)) / 2, 0.05 * length)
    if first < duration:
        start = min(start, duration - length)
    return round(max(start, 0.0), 6), round(max(start, 0.0) + length, 6)
