"""A trip through a lossy codec and back, aligned with the original and as long as it."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from earbench.audio import Audio, Samples
from earbench.conditions.dsp import BLOCK, blank, columns, excerpt, peak, resampled, spans
from earbench.conditions.effect import Parameter, effect

if TYPE_CHECKING:
    import av

_MPEG_1_KBPS = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_MPEG_2_KBPS = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
# The bit rates of each sample rate. Given another, LAME would quietly take the nearest.
MP3_KBPS = {
    **dict.fromkeys((8000, 11025, 12000), _MPEG_2_KBPS[:8]),
    **dict.fromkeys((16000, 22050, 24000), _MPEG_2_KBPS),
    **dict.fromkeys((32000, 44100, 48000), _MPEG_1_KBPS),
}
AAC_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
# A frame has no room for more, and with fewer the encoder overshoots its bit rate.
_AAC_BITS_PER_SAMPLE = (6, 0.5)
_GSM_RATE = 8000


def _kbps(low: float, high: float, choices: tuple[float, ...] = ()) -> Parameter:
    aliases = ("bitrate", "bitrate_kbps")
    return Parameter("kbps", 32, low, high, harsher="lower", choices=choices, aliases=aliases)


@effect(_kbps(8, 320, tuple(sorted({*_MPEG_1_KBPS, *_MPEG_2_KBPS}))))
def mp3(audio: Audio, _rng: object, *, kbps: float) -> Audio:
    """MP3 by LAME, at a constant bit rate."""
    rate = rate_for(audio.sample_rate, [rate for rate, known in MP3_KBPS.items() if kbps in known])
    # Quality 5 is what sox asks LAME for.
    trip = partial(_round_trip, "libmp3lame", "mp3float", kbps, {"compression_level": "5"})
    return _in_groups(audio, 2, lambda samples: _at_rate(samples, audio.sample_rate, rate, trip))


@effect(_kbps(6, 256))
def opus(audio: Audio, _rng: object, *, kbps: float) -> Audio:
    """Opus by libopus, at a constant bit rate."""
    trip = partial(_round_trip, "libopus", "libopus", kbps, {"vbr": "off"})
    return _in_groups(audio, 2, lambda samples: _at_rate(samples, audio.sample_rate, 48000, trip))


@effect(_kbps(8, 256))
def aac(audio: Audio, _rng: object, *, kbps: float) -> Audio:
    """AAC-LC by FFmpeg's encoder."""

    def code(samples: Samples) -> Samples:
        fewest, most = (kbps * 1000 / samples.shape[1] / bits for bits in _AAC_BITS_PER_SAMPLE)
        rate = rate_for(min(max(audio.sample_rate, fewest), most), AAC_RATES)
        trip = partial(_round_trip, "aac", "aac", kbps, {})
        return _at_rate(samples, audio.sample_rate, rate, trip)

    return _in_groups(audio, 2, code)


@effect()
def gsm(audio: Audio, _rng: object) -> Audio:
    """The GSM 06.10 telephone codec: 13 kbps at 8 kHz."""
    return _in_groups(audio, 1, lambda one: _at_rate(one, audio.sample_rate, _GSM_RATE, _gsm_trip))


def rate_for(wanted: float, rates: Sequence[int]) -> int:
    """Return the lowest of a codec's rates that loses nothing, or else its highest."""
    return min((rate for rate in rates if rate >= wanted), default=max(rates))


def av_frames(samples: Samples, rate: int) -> Iterator["av.AudioFrame"]:
    """Yield mono or stereo samples as an encoder takes them."""
    import av

    layout = "mono" if samples.shape[1] == 1 else "stereo"
    for start, stop in spans(len(samples), 4 * BLOCK):
        frame = av.AudioFrame.from_ndarray(
            excerpt(samples, start, stop).reshape(1, -1), "flt", layout
        )
        frame.sample_rate, frame.pts, frame.time_base = rate, start, Fraction(1, rate)
        yield frame


def _in_groups(audio: Audio, size: int, code: Callable[[Samples], Samples]) -> Audio:
    """Code the channels `size` at a time."""
    source = columns(audio.samples)
    if source.shape[1] <= size:
        return Audio(code(source).reshape(audio.samples.shape), audio.sample_rate)
    made = blank(source)
    for first, last in spans(source.shape[1], size):
        made[:, first:last] = code(source[:, first:last])
    return Audio(made, audio.sample_rate)


def _at_rate(
    samples: Samples, own: int, rate: int, trip: Callable[[Samples, int], Samples]
) -> Samples:
    if rate == own:
        return trip(samples, rate)
    return resampled(trip(resampled(samples, rate / own), rate), own / rate, len(samples))


def _round_trip(
    encoder_name: str,
    decoder_name: str,
    kbps: float,
    options: Mapping[str, str],
    samples: Samples,
    rate: int,
) -> Samples:
    import av

    encoder: Any = av.CodecContext.create(encoder_name, "w")
    decoder: Any = av.CodecContext.create(decoder_name, "r")
    for codec in (encoder, decoder):
        codec.sample_rate = rate
        codec.layout = "mono" if samples.shape[1] == 1 else "stereo"
    encoder.format = "flt" if encoder_name == "libopus" else "fltp"
    encoder.bit_rate = round(kbps * 1000)
    encoder.time_base = Fraction(1, rate)
    encoder.options = dict(options)
    encoder.open()
    if encoder_name == "aac":
        decoder.extradata = encoder.extradata
    if decoder_name == "libopus":
        decoder.options = {"request_sample_fmt": "flt"}
    made = blank(samples)
    decoded = av.AudioFifo()
    place = None
    for frame in chain(av_frames(samples, rate), [None]):
        for packet in encoder.encode(frame):
            # The first packet's time is minus the codec's delay.
            place = packet.pts if place is None else place
            # A bare packet keeps the decoder from trimming on its own as well.
            for piece in decoder.decode(av.Packet(bytes(packet))):
                piece.pts = None
                decoded.write(piece)
        if place is not None and (batch := decoded.read()) is not None:
            block = batch.to_ndarray()
            block = block.T if batch.format.is_planar else block.reshape(batch.samples, -1)
            part = made[max(0, place) : max(0, place + len(block))]
            part[:] = block[max(0, -place) :][: len(part)]
            place += len(block)
    return made


def _gsm_trip(samples: Samples, rate: int) -> Samples:
    import soundfile

    # The codec takes whole numbers, which would wrap around past full scale.
    scale = np.float32(min(32768, 32767 / max(0.5, peak(samples))))
    coded = io.BytesIO()
    form = {"samplerate": rate, "channels": 1, "format": "RAW", "subtype": "GSM610"}
    with soundfile.SoundFile(coded, "w", **form) as writer:
        for start, stop in spans(len(samples), 4 * BLOCK):
            writer.write(np.rint(samples[start:stop] * scale).astype(np.int16))
    coded.seek(0)
    with soundfile.SoundFile(coded, **form) as reader:
        made: Samples = reader.read(len(samples), dtype="int16", always_2d=True) / scale
    return made
