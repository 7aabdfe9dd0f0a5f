"""An excerpt as a picture with axes and boxes, and as sound that a browser plays."""

import io
import math
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import soundfile
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from earbench.audio import Audio
from earbench.core.events import Events
from earbench.report.html.findings import Scene

_PIXELS = 560, 200
_RANGE_DB = 70
# The loudest partial of a sound is usually this far below its peak.
_BELOW_PEAK_DB = 15
_AUDIBLE_HZ = 18_000
_PLAYBACK_RATE = 44_100
_MOST_BOXES = 60
_MOST_GAIN = 100


@dataclass(frozen=True)
class Box:
    """A rectangle, in percent of the picture."""

    kind: str
    is_focus: bool
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True, eq=False)
class Stretch:
    """A spectrogram and its sound as data URIs. Excerpts that overlap are views of one stretch."""

    image: str
    sound: str
    start: float
    end: float
    top_hz: float
    slowdown: int


@dataclass(frozen=True)
class Picture:
    """All that the page needs to show and play an excerpt. Ticks are (percent, text)."""

    stretch: Stretch
    start: float
    end: float
    time_ticks: list[tuple[float, str]]
    frequency_ticks: list[tuple[float, str]]
    boxes: list[Box]
    # What the page calls the stretch, and whether this is the excerpt that embeds it.
    number: int = 0
    is_first: bool = True

    @property
    def size(self) -> int:
        """Roughly the bytes that it adds to the page."""
        media = len(self.stretch.image) + len(self.stretch.sound) if self.is_first else 0
        return media + 130 * len(self.boxes) + 2000


def is_ultrasonic(sample_rate: int, highest_hz: float) -> bool:
    """Whether what matters lies above hearing. `highest_hz` is NaN if no box tells."""
    return (
        sample_rate > 96_000
        if math.isnan(highest_hz)
        else highest_hz > _AUDIBLE_HZ and sample_rate > 48_000
    )


def top_frequency(sample_rate: int, highest_hz: float, *, least_share: float) -> float:
    """Return where a spectrogram ends: above its highest box, and not below a share of the band."""
    nyquist = sample_rate / 2
    return min(nyquist, max(1.5 * highest_hz, nyquist * least_share)) if highest_hz > 0 else nyquist


def even_gain(peak: float) -> float:
    """Return the gain that plays a sound with this peak at an even volume."""
    return min(_MOST_GAIN, 0.7 / max(peak, 1e-9))


def make_stretch(
    audio: Audio, start: float, shortest_s: float, highest_hz: float, peak: float | None = None
) -> Stretch:
    """Draw sound that begins at `start` seconds, sharply enough for views of `shortest_s`.

    `highest_hz` is the top of its highest box, or NaN. With a `peak`, its level is kept to scale.
    """
    top = top_frequency(audio.sample_rate, highest_hz, least_share=1 / 16)
    pixels = round(_PIXELS[0] * max(1, audio.duration / shortest_s)), _PIXELS[1]
    levels = spectrogram_levels(audio, top, pixels)
    is_high = is_ultrasonic(audio.sample_rate, highest_hz)
    if math.isnan(highest_hz) and audio.sample_rate > 48_000:
        strongest_hz = np.ptp(levels, axis=1).argmax() / len(levels) * top
        is_high |= bool(strongest_hz > _AUDIBLE_HZ)
    slowdown = (20 if highest_hz > 10 * _AUDIBLE_HZ else 10) if is_high else 1
    image = f"data:image/jpeg;base64,{b64encode(spectrogram_image(levels, peak, pixels)).decode()}"
    return Stretch(
        image, _sound(audio, slowdown, peak), start, start + audio.duration, top, slowdown
    )


def highest_box_hz(scene: Scene, start: float, end: float) -> float:
    """Return the top of the highest box between two times, or NaN if none has one."""
    sides = scene.expected, scene.found
    visible = [side.high[~((side.end < start) | (side.start > end))] for side in sides]
    return float(np.fmax.reduce(np.concatenate([[np.nan], *visible])))


def make_picture(stretch: Stretch, start: float, end: float, scene: Scene | None) -> Picture:
    """Give a part of a stretch its axes and its boxes."""
    top = stretch.top_hz
    unit = 1000 if top >= 2000 else 1
    return Picture(
        stretch,
        start,
        end,
        [(percent, f"{value:.9g} s") for percent, value in _ticks(start, end, 5)],
        [
            (100 - percent, f"{value / unit:g}{'k' * (unit > 1 and value > 0)}")
            for percent, value in _ticks(0, top, 5)
        ],
        _boxes(scene, start, end, top) if scene else [],
    )


def spectrogram_levels(
    audio: Audio, top_hz: float, pixels: tuple[int, int] = _PIXELS
) -> np.ndarray:
    """Return decibels by frequency and time, about as sharp in one direction as in the other."""
    balance = math.sqrt(audio.duration / pixels[0] / (top_hz / pixels[1])) * audio.sample_rate
    size = 2 ** max(5, round(math.log2(max(1.5 * balance, 1))))
    hop = max(1, min(size // 2, len(audio.samples) // pixels[0]))
    frames = sliding_window_view(np.pad(audio.samples, size // 2), size)[::hop]
    spectra = np.fft.rfft(frames * (np.hanning(size) * 4 / size).astype(np.float32), 2 * size)
    bins = max(2, round(top_hz / audio.sample_rate * 2 * size))
    return np.asarray(20 * np.log10(np.abs(spectra[:, :bins]).T + 1e-9), np.float32)


def spectrogram_image(
    levels: np.ndarray, peak: float | None = None, pixels: tuple[int, int] = _PIXELS
) -> bytes:
    """Return levels as a JPEG file, dark where they are loud."""
    resized = np.asarray(Image.fromarray(levels).resize(pixels, Image.Resampling.BILINEAR))
    quiet = float(np.percentile(resized, 25))
    loud = max(float(np.percentile(resized, 99.9)), quiet + 30)
    quiet = max(quiet, loud - _RANGE_DB)
    if peak:
        loud = 20 * math.log10(peak) - _BELOW_PEAK_DB
        quiet = loud - _RANGE_DB
    shade = np.clip((resized[::-1] - quiet) / (loud - quiet), 0, 1)
    content = io.BytesIO()
    Image.fromarray((255 - 255 * shade).astype(np.uint8)).save(content, "JPEG", quality=65)
    return content.getvalue()


def _sound(audio: Audio, slowdown: int, peak: float | None) -> str:
    samples = soxr.resample(
        audio.samples - audio.samples.mean(), audio.sample_rate / slowdown, _PLAYBACK_RATE
    )
    # Field recordings are quiet, and a decoder needs a few frames.
    samples *= even_gain(peak or float(np.abs(samples).max(initial=0)))
    samples = np.pad(samples, (0, max(0, _PLAYBACK_RATE // 5 - len(samples))))
    content = io.BytesIO()
    soundfile.write(
        content,
        samples,
        _PLAYBACK_RATE,
        format="MP3",
        compression_level=0.85,
        bitrate_mode="CONSTANT",
    )
    return f"data:audio/mpeg;base64,{b64encode(content.getvalue()).decode()}"


def _ticks(low: float, high: float, most: int) -> Iterator[tuple[float, float]]:
    power = 10 ** math.floor(math.log10((high - low) / most))
    step = next(x * power for x in (1, 2, 5, 10, 20) if (high - low) / (x * power) <= most)
    for multiple in range(math.ceil(low / step), math.floor(high / step) + 1):
        if (percent := 100 * (multiple * step - low) / (high - low)) < 96:
            yield round(percent, 2), round(multiple * step, 9)


def _boxes(scene: Scene, start: float, end: float, top: float) -> list[Box]:
    def percent(values: np.ndarray, absent: float, low: float, high: float) -> np.ndarray:
        share = (np.nan_to_num(values, nan=absent) - low) / (high - low)
        return np.asarray(np.clip(100 * share, 0, 100))

    def of(events: Events, kind: str, focus: tuple[int, ...], inset: float) -> Iterator[Box]:
        is_placed = ~np.isnan(
            np.fmax(np.fmax(events.start, events.end), np.fmax(events.low, events.high))
        )
        shown = np.flatnonzero(is_placed & ~((events.end < start) | (events.start > end))).tolist()
        shown = sorted(shown, key=lambda at: at not in focus)[:_MOST_BOXES]
        part = events.select(np.array(shown, np.intp))
        left, right = percent(part.start, start, start, end), percent(part.end, end, start, end)
        # Boxes without frequencies are inset, each kind differently, so that both can be seen.
        low, high = (
            percent(part.low, top * inset, 0, top),
            percent(part.high, top * (1 - inset), 0, top),
        )
        for at, x, right_x, y, top_y in zip(shown, left, right, low, high, strict=True):
            size = max(right_x - x, 0.4), max(top_y - y, 1.0)
            yield Box(kind, at in focus, *(round(float(v), 2) for v in (x, 100 - top_y, *size)))

    expected = of(scene.expected, "expected", scene.focus_expected, 0.02)
    return sorted(
        [*expected, *of(scene.found, "found", scene.focus_found, 0.06)],
        key=lambda box: box.is_focus,
    )
