"""Two recognisers and a voice, as functions that a suite can name."""

from functools import cache

import numpy as np


@cache
def _whisper(model):
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    return WhisperProcessor.from_pretrained(model), WhisperForConditionalGeneration.from_pretrained(
        model
    )


def whisper(samples, sample_rate, model="openai/whisper-tiny"):
    """Transcribe up to 30 s of English."""
    processor, network = _whisper(model)
    features = processor(samples, sampling_rate=sample_rate, return_tensors="pt").input_features
    tokens = network.generate(features, language="en", max_new_tokens=100)
    return processor.batch_decode(tokens, skip_special_tokens=True)[0]


@cache
def _decoder():
    from pocketsphinx import Decoder

    return Decoder(loglevel="FATAL")


def sphinx(samples, sample_rate):
    """Transcribe English at 16 kHz, with the model that comes with pocketsphinx."""
    decoder = _decoder()
    # Otherwise the noise of one recording would colour the next.
    decoder.reinit_feat()
    decoder.start_utt()
    decoder.process_raw((samples.clip(-1, 1) * 32767).astype("<i2").tobytes(), full_utt=True)
    decoder.end_utt()
    return decoder.hyp().hypstr if decoder.hyp() else ""


@cache
def _piper(voice):
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice

    locale, name, quality = voice.split("-")
    path = f"{locale.partition('_')[0]}/{locale}/{name}/{quality}/{voice}.onnx"
    files = [hf_hub_download("rhasspy/piper-voices", path + ending) for ending in ("", ".json")]
    return PiperVoice.load(*files)


def piper(text, voice="en_US-ljspeech-medium"):
    """Say a text."""
    sentences = list(_piper(voice).synthesize(text))
    return np.concatenate([x.audio_float_array for x in sentences]), sentences[0].sample_rate
