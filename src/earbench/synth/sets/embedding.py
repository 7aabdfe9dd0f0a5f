"""Making embeddings, with a user's function or with a pretrained model.

A pretrained model comes from the Hugging Face hub or from a folder, through transformers. Its
embeddings are the frames of its encoder's last layer, averaged over each fifth of a second.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from earbench.audio import Resampler, Samples
from earbench.core.events import Floats
from earbench.errors import EarbenchError, ToolError, require_extra, suggest
from earbench.support.seeding import seeded
from earbench.support.user_code import describe_error

Embed = Callable[[Samples, int], Any]

NAMED = {
    "whisper-tiny": "openai/whisper-tiny",
    "whisper-base": "openai/whisper-base",
    "whisper-small": "openai/whisper-small",
    "wav2vec2-base": "facebook/wav2vec2-base-960h",
}
# A covariance takes the square of this in memory, and its root the cube in time.
_WIDEST = 8192
# These all have 50 frames a second.
_MODEL_TYPES = ("whisper", "wav2vec2", "hubert", "wavlm")
_FRAMES_PER_S, _FRAMES_PER_EMBEDDING = 50, 10
_WINDOW_S, _SHORTEST_S = 30, 0.1


def pretrained_source(name: str, folder: Path) -> str | None:
    """Return the hub's name or the folder of a pretrained model, or None for `file.py:function`."""
    # Unlike `Path.is_dir`, this does not raise for a name that is too long.
    if os.path.isdir(folder / name):  # noqa: PTH112
        source = str((folder / name).absolute())
    elif ":" in name:
        return None
    elif name.lower() in NAMED or name.count("/") == 1:
        source = NAMED.get(name.lower(), name)
    else:
        raise EarbenchError(
            f"There is no embedding {name!r}. {suggest(name, NAMED)} A model's folder, its name on "
            "the Hugging Face hub, or file.py:function will do too."
        )
    require_extra(f"The embedding {name}", "pretrained", "transformers", "torch")
    return source


def load_pretrained(source: str) -> Embed:
    """Return the function that embeds with a pretrained model. No code of the model's is run."""
    import torch
    import transformers

    library: Any = transformers
    library.logging.set_verbosity_error()
    library.logging.disable_progress_bar()
    try:
        config = library.AutoConfig.from_pretrained(source, trust_remote_code=False)
        if config.model_type not in _MODEL_TYPES:
            raise ValueError(f"it is a {config.model_type}, not one of {', '.join(_MODEL_TYPES)}.")
        model = library.AutoModel.from_pretrained(source, dtype=torch.float32).eval()
        extractor = library.AutoFeatureExtractor.from_pretrained(source, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise EarbenchError(f"The embedding model {source} cannot be loaded: {error}") from error
    encoder = model.encoder if config.model_type == "whisper" else model
    rate = extractor.sampling_rate

    def embed(samples: Samples, sample_rate: int) -> Floats:
        sound = np.concatenate(list(Resampler(sample_rate, rate).stream([samples])))
        frames = []
        for start in range(0, len(sound), _WINDOW_S * rate):
            window = sound[start : start + _WINDOW_S * rate]
            window = np.pad(window, (0, max(0, round(_SHORTEST_S * rate) - len(window))))
            inputs = extractor(window, sampling_rate=rate, return_tensors="pt")
            with torch.inference_mode():
                hidden = encoder(inputs[extractor.model_input_names[0]]).last_hidden_state[0]
            # Whisper pads every window to 30 s, and that silence is no part of the sound.
            frames.append(hidden[: len(window) * _FRAMES_PER_S // rate].numpy())
        rows = np.concatenate(frames)
        groups = np.array_split(rows, max(1, len(rows) // _FRAMES_PER_EMBEDDING))
        return np.array([group.mean(axis=0) for group in groups])

    return embed


def embed_samples(samples: Samples, sample_rate: int, seed: int, embed: Embed) -> Floats:
    """Return the embeddings of a sound as rows. This runs in the process of `embed`."""
    with seeded(seed):
        try:
            result = embed(samples, sample_rate)
        except (Exception, SystemExit) as error:
            raise ToolError(
                f"embed(samples, sample_rate) raised {describe_error(error)}"
            ) from error
    try:
        return as_rows(result)
    except ValueError as error:
        raise ToolError(f"what the embedding function returned {error}.") from error


def as_rows(given: Any) -> Floats:
    """Return embeddings as rows, or raise `ValueError` with the end of a sentence."""
    if hasattr(given, "detach"):
        given = given.detach().cpu().double()
    try:
        array = np.asarray(given)
    except (TypeError, ValueError) as error:
        raise ValueError("is not an array") from error
    if array.dtype.kind not in "fiub":
        raise ValueError(f"holds {array.dtype}, not real numbers")
    if not array.size or not array.ndim or any(size != 1 for size in array.shape[:-2]):
        raise ValueError(f"is shaped {array.shape}, not (size,) or (embeddings, size)")
    if array.shape[-1] > _WIDEST:
        raise ValueError(
            f"has embeddings of size {array.shape[-1]:,}, and the limit is {_WIDEST:,}"
        )
    if not np.isfinite(array).all():
        raise ValueError("has values that are NaN or infinite")
    return array.reshape(-1, array.shape[-1]).astype(np.float64)
