"""Choosing, within a budget, the excerpts that a report embeds.

Excerpts of one recording that overlap are views of one stretch, so that its sound is embedded once.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from earbench.core.details.comparison import HeardAudio
from earbench.core.events import Events
from earbench.errors import EarbenchError
from earbench.report.blocks import Sound
from earbench.report.html.excerpts import Cut, Window, cut
from earbench.report.html.findings import Finding, Scene
from earbench.report.html.spectrogram import (
    Picture,
    Stretch,
    highest_box_hz,
    is_ultrasonic,
    make_picture,
    make_stretch,
)
from earbench.support.parallel import map_in_threads

BUDGET_BYTES = 12_000_000
# Not counting those whose sound is embedded already.
MOST_EXCERPTS = 150
_SHORTEST_S, _LONGEST_S = 3.0, 12.0
_LONGEST_STRETCH_S = 60.0
_STEP_S = 0.5
_ULTRASONIC_SCALE = 0.05
_FEWEST_SAMPLES = 16
# Each may hold a whole recording, to apply its condition.
_THREADS = 2

# A picture, or why there is none.
Excerpt = Picture | str


@dataclass(frozen=True, eq=False)
class _Wish:
    owner: Finding | Sound
    source: HeardAudio
    window: Window
    scene: Scene | None
    # Ultrasound is shown in shorter windows.
    scale: float = 1.0

    @property
    def kin(self) -> object:
        """Wishes that have this in common may share a stretch."""
        if isinstance(self.owner, Sound):
            return self.source, self.owner.offset, self.owner.peak
        return self.source, self.scale


def make_excerpts(owners: Sequence[Finding | Sound]) -> dict[Finding | Sound, Excerpt]:
    """Return excerpts for the first of the owners. Whoever is absent did not fit the budget."""
    wishes = [_wish(owner) for owner in owners if isinstance(owner, Sound) or owner.scene]
    made: dict[_Wish, Excerpt] = {}
    waiting, allowance = wishes, float(MOST_EXCERPTS)
    # Audio that is gone takes nothing from the budget, so more are then tried.
    while costs := _choose(waiting, allowance):
        by_source = defaultdict(list)
        for wish in costs:
            by_source[wish.source].append(wish)
        made |= chain(*map_in_threads(_fulfil, list(by_source.values()), _THREADS))
        allowance -= sum(cost for wish, cost in costs.items() if isinstance(made[wish], Picture))
        waiting = [wish for wish in waiting if wish not in made]
    excerpts: dict[Finding | Sound, Excerpt] = {}
    numbers: dict[Stretch, int] = {}
    left_bytes = BUDGET_BYTES
    for wish in filter(made.__contains__, wishes):
        if isinstance(excerpt := made[wish], Picture):
            number = numbers.get(excerpt.stretch, len(numbers))
            excerpt = replace(excerpt, number=number, is_first=number == len(numbers))
            if excerpt.size > left_bytes:
                continue
            numbers[excerpt.stretch], left_bytes = number, left_bytes - excerpt.size
        excerpts[wish.owner] = excerpt
    return excerpts


def _choose(wishes: Sequence[_Wish], allowance: float) -> dict[_Wish, float]:
    """Take wishes in order. Each costs the share of its window that no earlier one covers."""
    costs: dict[_Wish, float] = {}
    covered: dict[object, set[int]] = {}
    for wish in wishes:
        if allowance < 1 and wish.kin not in covered:
            continue
        first, last = (time / (_STEP_S * wish.scale) for time in wish.window)
        steps = set(range(math.floor(first), math.floor(last) + 1))
        if (cost := len(steps - covered.get(wish.kin, set())) / len(steps)) <= allowance:
            costs[wish], allowance = cost, allowance - cost
            covered.setdefault(wish.kin, set()).update(steps)
    return costs


def _fulfil(wishes: list[_Wish]) -> list[tuple[_Wish, Excerpt]]:
    """Make the excerpts of one source."""
    groups = defaultdict(list)
    for group in _overlapping(wishes):
        groups[group[0].window[0], max(wish.window[1] for wish in group)].append(group)
    try:
        pieces = cut(wishes[0].source, groups)
        return [x for piece in pieces for own in groups[piece.window] for x in _views(piece, own)]
    except (EarbenchError, OSError) as error:
        return [(wish, str(error)) for wish in wishes]


def _overlapping(wishes: list[_Wish]) -> list[list[_Wish]]:
    groups: list[list[_Wish]] = []
    latest: dict[object, tuple[list[_Wish], float]] = {}
    for wish in sorted(wishes, key=lambda wish: wish.window):
        start, end = wish.window
        group, reach = latest.get(wish.kin, ([], -math.inf))
        if start > reach or end - group[0].window[0] > _LONGEST_STRETCH_S * wish.scale:
            groups.append(group := [])
            reach = end
        group.append(wish)
        latest[wish.kin] = group, max(reach, end)
    return groups


def _views(piece: Cut, wishes: list[_Wish]) -> Iterator[tuple[_Wish, Excerpt]]:
    """Draw one stretch, and give each wish its part of it."""
    audio, owner = piece.audio, wishes[0].owner
    offset, peak = (owner.offset, owner.peak) if isinstance(owner, Sound) else (0, None)
    starts, ends = np.array([wish.window for wish in wishes]).T
    heard = piece.as_heard(Events.from_columns(start=starts, end=ends))
    starts, ends = (
        x.clip(piece.start, piece.start + audio.duration) for x in (heard.start, heard.end)
    )
    views = []
    for wish, start, end in zip(wishes, starts.tolist(), ends.tolist(), strict=True):
        if (end - start) * audio.sample_rate < _FEWEST_SAMPLES:
            yield wish, "this lies after the end of the recording."
            continue
        if scene := wish.scene:
            expected, found = map(piece.as_heard, (scene.expected, scene.found))
            scene = scene._replace(expected=expected, found=found)
        views.append((wish, start + offset, end + offset, scene))
    if not views:
        return
    highs = [highest_box_hz(scene, start, end) for _, start, end, scene in views if scene]
    highest = float(np.fmax.reduce([np.nan, *highs]))
    shortest = max(
        min(end - start for _, start, end, _ in views), _SHORTEST_S * wishes[0].scale / 2
    )
    stretch = make_stretch(audio, piece.start + offset, shortest, highest, peak)
    for wish, start, end, scene in views:
        yield wish, make_picture(stretch, start, end, scene)


def _wish(owner: Finding | Sound) -> _Wish:
    if isinstance(owner, Sound):
        end = min(owner.end or math.inf, owner.start + _LONGEST_S)
        return _Wish(owner, HeardAudio(owner.path, owner.digest), (owner.start, end), None)
    assert owner.scene
    scene, source = owner.scene, owner.heard
    expected = scene.expected.select(np.array(scene.focus_expected, np.intp))
    focus = Events.concatenate([expected, scene.found.select(np.array(scene.focus_found, np.intp))])
    highest = float(np.fmax.reduce(np.append(focus.high, np.nan)))
    scale = _ULTRASONIC_SCALE if is_ultrasonic(source.sample_rate, highest) else 1.0
    return _Wish(owner, source, _window(focus, source.duration, scale), scene, scale)


def _window(focus: Events, duration: float, scale: float) -> Window:
    """Frame what an entry is about, and what is nearest to it if both fit."""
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
