"""Saving audio so that other programs can read it, without clipping."""

import math
import os
import struct
import wave
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from earbench.audio import Audio, Depth, Samples
from earbench.audio.framing import ogg_checksum
from earbench.conditions.effects.codecs import AAC_RATES, MP3_KBPS, av_frames, av_layout, rate_for
from earbench.conditions.effects.dsp import BLOCK, block_bounds, columns, peak, resampled
from earbench.errors import EarbenchError
from earbench.support import outputs

_LOSSLESS = {".wav": "WAV", ".flac": "FLAC", ".aiff": "AIFF", ".aif": "AIFF"}
_DEPTHS = {16: Depth.INT_16, 24: Depth.INT_24, 32: Depth.FLOAT}
_INTEGER_BITS = {Depth.INT_16: 16, Depth.INT_24: 24, Depth.INT_32: 32}
# suffix: (container, encoder, sample rates, kbps a channel)
_LOSSY = {
    ".mp3": ("mp3", "libmp3lame", tuple(MP3_KBPS), 128),
    ".m4a": ("ipod", "aac", AAC_RATES, 128),
    ".opus": ("opus", "libopus", (48000,), 96),
}
# libsndfile's code for any failure of the system, whose reason it keeps to itself.
_SYSTEM_ERROR = 2
_VORBIS = ".ogg"
_LARGEST_WAV_BYTES = 2**32 - 4096


def check_writable(path: Path, bits: int | None = None) -> None:
    """Refuse a name or a depth that `write_audio` would refuse."""
    suffix = path.suffix.lower()
    known = [*_LOSSLESS, _VORBIS, *_LOSSY]
    if suffix not in known:
        raise EarbenchError(f"{path}: the name must end in one of {', '.join(known)}.")
    if bits is not None and bits not in _DEPTHS:
        raise EarbenchError(f"{path}: a sample has 16, 24 or 32 bits, not {bits}.")
    if bits == 32 and suffix != ".wav":
        raise EarbenchError(f"{path}: only a .wav file can hold 32-bit floats.")
    if path.is_dir():
        raise EarbenchError(f"{path}: this is a folder. Name a file.")


def depth_in(suffix: str, depth: Depth) -> Depth:
    """Return the nearest to `depth` that a file with this suffix can hold."""
    form = _LOSSLESS.get(suffix.lower())
    if form is None:
        return Depth.INT_16
    if form == "WAV" or depth in (Depth.INT_16, Depth.INT_24):
        return depth
    return Depth.INT_32 if form == "AIFF" else Depth.INT_24


def write_audio(
    audio: Audio, path: str | os.PathLike[str], *, bits: int | None = None, overwrite: bool = False
) -> float:
    """Write audio in the format of the suffix, and return by how many dB it was turned down.

    A lossless file keeps the audio's `depth` as far as its format can, unless `bits` is 16, 24, or
    32 for floats. Audio that exceeds full scale is turned down as a whole, just enough to fit.
    Floats are written as they are.

    The file appears complete or not at all, and equal audio gives equal bytes. A file that this
    function did not write, such as a recording, is replaced only with `overwrite`.

    >>> from earbench.audio import Audio
    >>> too_loud = Audio(np.full(8000, 2, np.float32), 8000)
    >>> round(write_audio(too_loud, "loud.flac"))
    6
    """
    path = Path(path)
    return _write(audio, path, bits, outputs.writing(path, outputs.AUDIO, overwrite=overwrite))


def write_temporary_audio(audio: Audio, path: Path, *, bits: int | None = None) -> float:
    """Write a new temporary file as `write_audio` would, without the cost of replacing safely."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return _write(audio, path, bits, nullcontext(path))


def _write(
    audio: Audio, path: Path, bits: int | None, destination: AbstractContextManager[Path]
) -> float:
    check_writable(path, bits)
    samples = columns(np.asarray(audio.samples, np.float32))
    largest = peak(samples)
    if not math.isfinite(largest):
        raise EarbenchError(f"{path}: some samples are NaN or infinite.")
    depth = _DEPTHS[bits] if bits else depth_in(path.suffix, audio.depth)
    excess = 1.0 if depth is Depth.FLOAT else max(1.0, largest)
    is_wav = path.suffix.lower() == ".wav" and _fits_wav(samples, depth)
    try:
        with destination as draft:
            # Opening it here gives the system's own reason when it cannot be written.
            draft.touch()
            if path.suffix.lower() in _LOSSY:
                _write_lossy(samples / np.float32(excess), audio.sample_rate, draft, path)
            elif is_wav and depth is not Depth.FLOAT:
                _write_plain_wav(samples, audio.sample_rate, draft, depth, 1 / excess)
            elif is_wav:
                _write_float_wav(samples, audio.sample_rate, draft)
            else:
                _write_sndfile(samples, audio.sample_rate, draft, path, depth, 1 / excess)
    except OSError as error:
        raise EarbenchError(f"{path}: cannot write the audio: {error.strerror}.") from error
    return 20 * math.log10(excess)


def _fits_wav(samples: Samples, depth: Depth) -> bool:
    return samples.size * _INTEGER_BITS.get(depth, 32) // 8 <= _LARGEST_WAV_BYTES


def _write_plain_wav(samples: Samples, rate: int, draft: Path, depth: Depth, scale: float) -> None:
    """Write what tools are usually given. soundfile would wait for the disk after each file."""
    bits = _INTEGER_BITS[depth]
    with draft.open("wb") as stream, wave.open(stream, "wb") as file:
        file.setparams((samples.shape[1], bits // 8, rate, len(samples), "NONE", ""))
        for start, stop in block_bounds(len(samples), 4 * BLOCK):
            numbers = _to_integers(samples[start:stop], bits, scale)
            if bits == 24:
                numbers = numbers.astype("<i4").reshape(-1, 1).view(np.uint8)[:, 1:]
            file.writeframesraw(numbers.tobytes())


def _write_float_wav(samples: Samples, rate: int, draft: Path) -> None:
    """libsndfile stamps the time into a float file, so that equal sound would differ in bytes."""
    from scipy.io import wavfile

    wavfile.write(draft, rate, samples)


def _write_sndfile(
    samples: Samples, rate: int, draft: Path, path: Path, depth: Depth, scale: float
) -> None:
    import soundfile

    form, bits = _LOSSLESS.get(path.suffix.lower(), "OGG"), _INTEGER_BITS.get(depth, 32)
    subtype = "FLOAT" if depth is Depth.FLOAT else f"PCM_{bits}"
    if form == "WAV" and not _fits_wav(samples, depth):
        form = "RF64"
    if form == "OGG":
        subtype = "VORBIS"
        if not 8000 <= rate <= 192_000:
            fitting = min(max(rate, 8000), 192_000)
            samples, rate = resampled(samples, fitting / rate), fitting
    name = os.fsencode(draft)
    try:
        with soundfile.SoundFile(name, "w", rate, samples.shape[1], subtype, format=form) as file:
            for start, stop in block_bounds(len(samples), 2 * BLOCK):
                if subtype.startswith("PCM"):
                    file.write(_to_integers(samples[start:stop], bits, scale))
                else:
                    file.write(samples[start:stop] * np.float32(scale))
    except soundfile.LibsndfileError as error:
        if error.code == _SYSTEM_ERROR:
            raise EarbenchError(f"{path}: cannot write the audio. Is the disk full?") from error
        raise EarbenchError(
            f"{path}: cannot write {samples.shape[1]} channel(s) at {rate} Hz as {form}: "
            f"{error.error_string.rstrip('.')}."
        ) from error
    if form == "OGG":
        _clear_ogg_serial(draft)


def _clear_ogg_serial(path: Path) -> None:
    """Zero the random number that libsndfile puts on each page. Remuxing would alter the length."""
    content, start = bytearray(path.read_bytes()), 0
    while start < len(content):
        # RFC 3533: the serial number is at byte 14, the checksum at 22, and the sizes follow 26.
        body = start + 27 + content[start + 26]
        stop = body + sum(content[start + 27 : body])
        content[start + 14 : start + 18] = content[start + 22 : start + 26] = bytes(4)
        content[start + 22 : start + 26] = ogg_checksum(content[start:stop])
        start = stop
    path.write_bytes(content)


def _to_integers(block: Samples, bits: int, scale: float) -> "np.ndarray":
    """Undo the decoder's scaling exactly, so that untouched audio keeps every bit."""
    full = 1 << (bits - 1)
    # Single precision cannot hold the largest of 32-bit numbers.
    scaled = block * (np.float64 if bits == 32 else np.float32)(full * scale)
    np.clip(np.rint(scaled, out=scaled), -full, full - 1, out=scaled)
    return scaled.astype(np.int16) if bits == 16 else scaled.astype(np.int32) << 32 - bits


def _write_lossy(samples: Samples, own_rate: int, draft: Path, path: Path) -> None:
    import av

    container_name, encoder, rates, kbps = _LOSSY[path.suffix.lower()]
    channels = samples.shape[1]
    if channels > 2:
        raise EarbenchError(f"{path}: {channels} channels need a .wav, .flac or .ogg file.")
    rate = rate_for(own_rate, rates)
    # Otherwise an Ogg stream gets a random serial number.
    options = {"fflags": "+bitexact"}
    try:
        with av.open(f"file:{draft.absolute()}", "w", container_name, options) as container:
            stream: Any = container.add_stream(encoder, rate)
            stream.codec_context.layout = av_layout(samples)
            stream.codec_context.bit_rate = channels * min(kbps * 1000, 4 * rate)
            frames = av_frames(samples, own_rate, rate)
            packets = (packet for frame in frames for packet in stream.encode(frame))
            for packet in _with_whole_delay(packets) if container_name == "mp3" else packets:
                container.mux(packet)
    except av.FFmpegError as error:
        raise EarbenchError(f"{path}: cannot write the audio: {error.strerror}.") from error


def _with_whole_delay(packets: Iterable[Any]) -> Iterator[Any]:
    """Make the first packets of an MP3 state all of the encoder's delay.

    Below 32 kHz the delay is longer than a packet. FFmpeg 9 then spreads it over two packets,
    but writes only one packet's share into the file's header.
    """
    delay = None
    for packet in packets:
        if packet.pts < 0 and packet.has_sidedata("skip_samples"):
            delay = delay or -packet.pts
            skipped = packet.get_sidedata("skip_samples")
            skipped.update(struct.pack("<I", delay) + bytes(skipped)[4:])
            packet.set_sidedata(skipped)
        yield packet
