"""Encoding with a lossy codec and decoding again. The result is aligned with the original."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from earbench.audio import Audio, Resampler, Samples
from earbench.conditions.effect import Parameter, effect
from earbench.conditions.effects import dsp, filters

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
_TELEPHONE_RATE = 8000
_TELEPHONE_BAND_HZ = (300, 3400)
_TELEPHONE_FILTER_ORDER = 8
# libsndfile's name for each.
_TELEPHONE_CODECS = {"mulaw": "ULAW", "alaw": "ALAW", "gsm": "GSM610"}


def _kbps(low: float, high: float, choices: tuple[float, ...] = ()) -> Parameter:
    aliases = ("bitrate", "bitrate_kbps")
    return Parameter(
        "kbps",
        32,
        low,
        high,
        harsher="lower",
        choices=choices,
        aliases=aliases,
        description="The bit rate of a mono or stereo signal. More channels are coded in "
        "pairs, each pair at this rate.",
    )


@effect(_kbps(8, 320, tuple(sorted({*_MPEG_1_KBPS, *_MPEG_2_KBPS}))))
def mp3(audio: Audio, _rng: object, *, kbps: float) -> Audio:
    """MP3 by LAME, at a constant bit rate.

    Like every codec here, it returns audio at the original rate, length and number of channels, and
    removes its own delay. If the codec cannot take the sample rate at that bit rate, the audio is
    resampled there and back, so ultrasound is lost.
    """
    rate = rate_for(audio.sample_rate, [rate for rate, known in MP3_KBPS.items() if kbps in known])
    # Quality 5 is the quickest at which LAME still shapes its noise, as it does by default.
    codec = _Codec("libmp3lame", "mp3float", kbps, {"compression_level": "5"})
    return _in_groups(audio, 2, lambda group: codec.round_trip(group, audio.sample_rate, rate))


@effect(_kbps(6, 256))
def opus(audio: Audio, _rng: object, *, kbps: float) -> Audio:
    """Opus by libopus, at a constrained variable bit rate, which may use fewer bits."""
    # At a strictly constant 16 kbps or less, a whistle can come back up to 9 dB too loud.
    codec = _Codec("libopus", "libopus", kbps, {"vbr": "constrained"})
    return _in_groups(audio, 2, lambda group: codec.round_trip(group, audio.sample_rate, 48000))


@effect(_kbps(8, 256))
def aac(audio: Audio, _rng: object, *, kbps: float) -> Audio:
    """AAC-LC by FFmpeg's encoder, which may use fewer bits than a high rate allows."""

    def code(samples: Samples) -> Samples:
        fewest, most = (kbps * 1000 / samples.shape[1] / bits for bits in _AAC_BITS_PER_SAMPLE)
        rate = rate_for(min(max(audio.sample_rate, fewest), most), AAC_RATES)
        return _Codec("aac", "aac", kbps, {}).round_trip(samples, audio.sample_rate, rate)

    return _in_groups(audio, 2, code)


@effect()
def gsm(audio: Audio, _rng: object) -> Audio:
    """The GSM 06.10 telephone codec: 13 kbps at 8 kHz. Each channel is coded alone."""
    return _in_groups(audio, 1, lambda channel: _at_8_khz(channel, audio.sample_rate, "gsm"))


@effect(
    Parameter(
        "codec",
        "mulaw",
        choices=tuple(_TELEPHONE_CODECS),
        description="`mulaw` is G.711 as in North America and Japan, `alaw` is G.711 as "
        "elsewhere, and `gsm` is GSM 06.10.",
    )
)
def telephone(audio: Audio, _rng: object, *, codec: str) -> Audio:
    """A telephone line: the band from 300 to 3,400 Hz, through a codec at 8 kHz.

    The audio is 3 dB down at each edge of the band, and falls by 48 dB an octave beyond it. It
    comes back at its own sample rate. The line adds no hiss: for a caller in a noisy place, write
    `noise:snr_db=10+telephone`.
    """
    low_hz, high_hz = _TELEPHONE_BAND_HZ
    audio = filters.butterworth(audio, low_hz, -_TELEPHONE_FILTER_ORDER).audio
    audio = filters.butterworth(audio, high_hz, _TELEPHONE_FILTER_ORDER).audio
    return _in_groups(audio, 1, lambda channel: _at_8_khz(channel, audio.sample_rate, codec))


def rate_for(wanted: float, rates: Sequence[int]) -> int:
    """Return the lowest of a codec's rates that loses nothing, or else its highest."""
    return min((rate for rate in rates if rate >= wanted), default=max(rates))


def av_frames(samples: Samples, own_rate: int, rate: int) -> Iterator["av.AudioFrame | None"]:
    """Yield mono or stereo samples at `rate` as an encoder takes them, then the None that ends."""
    import av

    start = 0
    for block in Resampler(own_rate, rate, samples.shape[1]).stream(dsp.blocks(samples)):
        if len(block):
            frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), "flt", av_layout(samples))
            frame.sample_rate, frame.pts, frame.time_base = rate, start, Fraction(1, rate)
            start += len(block)
            yield frame
    yield None


def av_layout(samples: Samples) -> str:
    """Return FFmpeg's name for one or two channels."""
    return "mono" if samples.shape[1] == 1 else "stereo"


def _in_groups(audio: Audio, size: int, code: Callable[[Samples], Samples]) -> Audio:
    """Pass the channels through a codec, `size` at a time."""
    source = dsp.columns(audio.samples)
    if source.shape[1] <= size:
        return Audio(code(source).reshape(audio.samples.shape), audio.sample_rate)
    output = dsp.silence_like(source)
    for first, last in dsp.block_bounds(source.shape[1], size):
        output[:, first:last] = code(source[:, first:last])
    return Audio(output, audio.sample_rate)


@dataclass(frozen=True)
class _Codec:
    encoder: str
    decoder: str
    kbps: float
    options: Mapping[str, str]

    def round_trip(self, samples: Samples, own_rate: int, rate: int) -> Samples:
        """Code at `rate`, and return as many frames as were given, at their own rate."""
        output = dsp.silence_like(samples)
        back = Resampler(rate, own_rate, samples.shape[1])
        dsp.fill(output, back.stream(self._decoded(samples, own_rate, rate)))
        return output

    def _decoded(self, samples: Samples, own_rate: int, rate: int) -> Iterator[Samples]:
        import av

        encoder, decoder = self._open(rate, av_layout(samples))
        decoded = av.AudioFifo()
        to_skip = None
        for frame in av_frames(samples, own_rate, rate):
            for packet in encoder.encode(frame):
                if to_skip is None:
                    # The first packet's time is minus the codec's delay.
                    to_skip = -packet.pts
                # A bare packet keeps the decoder from trimming on its own as well.
                for piece in decoder.decode(av.Packet(bytes(packet))):
                    piece.pts = None
                    decoded.write(piece)
            if to_skip is not None and (batch := decoded.read()) is not None:
                block = batch.to_ndarray()
                block = block.T if batch.format.is_planar else block.reshape(batch.samples, -1)
                yield np.ascontiguousarray(block[to_skip:], np.float32)
                to_skip = max(0, to_skip - len(block))

    def _open(self, rate: int, layout: str) -> tuple[Any, Any]:
        import av

        encoder: Any = av.CodecContext.create(self.encoder, "w")
        decoder: Any = av.CodecContext.create(self.decoder, "r")
        for context in (encoder, decoder):
            context.sample_rate, context.layout = rate, layout
        encoder.format = "flt" if self.encoder == "libopus" else "fltp"
        encoder.bit_rate = round(self.kbps * 1000)
        encoder.time_base = Fraction(1, rate)
        encoder.options = dict(self.options)
        encoder.open()
        if self.decoder == "aac":
            decoder.extradata = encoder.extradata
        if self.decoder == "libopus":
            decoder.options = {"request_sample_fmt": "flt"}
        return encoder, decoder


def _at_8_khz(samples: Samples, rate: int, codec: str) -> Samples:
    """Pass one channel through a telephone codec, and return it at its own rate."""
    import soundfile

    narrow = samples if rate == _TELEPHONE_RATE else dsp.resampled(samples, _TELEPHONE_RATE / rate)
    # The codec takes whole numbers, which would wrap around past full scale.
    scale = np.float32(min(32768, 32767 / max(0.5, dsp.peak(narrow))))
    coded = io.BytesIO()
    form = {
        "samplerate": _TELEPHONE_RATE,
        "channels": 1,
        "format": "RAW",
        "subtype": _TELEPHONE_CODECS[codec],
    }
    with soundfile.SoundFile(coded, "w", **form) as writer:
        for block in dsp.blocks(narrow):
            writer.write(np.rint(block * scale).astype(np.int16))
    coded.seek(0)
    with soundfile.SoundFile(coded, **form) as reader:
        narrow = reader.read(len(narrow), dtype="int16", always_2d=True) / scale
    return (
        narrow
        if rate == _TELEPHONE_RATE
        else dsp.resampled(narrow, rate / _TELEPHONE_RATE, len(samples))
    )
