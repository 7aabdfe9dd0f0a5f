"""Synthesizers under test: loading one, and running samples through it.

A model is given mono float32 samples, unless it takes channels. Samples are shaped (frames,), or
(frames, channels).
"""

import operator
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from earbench.audio import Resampler, Samples, mix_down
from earbench.errors import AudioError, EarbenchError, ToolError
from earbench.support.seeding import seeded
from earbench.support.user_code import describe_error
from earbench.synth.models.instance import Instance
from earbench.synth.models.loading import adapt, build
from earbench.synth.models.pytorch import MissingTorchError

# A model is given a whole recording, and a few copies of it are held at once.
_MOST_SAMPLES = 1 << 27
_LARGEST_BLOCK = 1 << 22
_MOST_CHANNELS = 64
_PROBE_SAMPLES = 16384
# A stream whose last blocks are all short, but not empty, is losing samples and not just late.
_SHORT_IN_A_ROW = 8
_BLOCKS_HINT = " If it takes only whole blocks, give a block size."

# Calls a function with a block, and returns its answer.
Timer = Callable[[Callable[[Samples], Any], Samples], Any]
# Told True when a model starts to load, and False when it starts on anything else.
OnStage = Callable[[bool], None]


class Model:
    """A synthesizer, whichever way it was written."""

    def __init__(
        self,
        name: str,
        make: Callable[[], Instance],
        on_stage: OnStage | None = None,
        *,
        mono: bool = True,
    ) -> None:
        self.name = name
        self._make = make
        self._on_stage = on_stage or (lambda is_loading: None)
        self._load()
        # What the model says of itself, or None.
        self.sample_rate = self._instance.sample_rate
        self.block_size = self._instance.block_size
        self.warnings = list(self._instance.warnings)
        self.is_program = self._instance.is_program
        self.takes_any_rate = self.is_program or self._instance.holds_back
        self.takes_channels = self._instance.takes_channels or not mono
        # A model that expects channels gets a mono test signal on this many.
        self.channels = None if mono else 2
        # Whether it has ever answered a block with fewer samples.
        self.has_held_back = False
        # Known only of a model without `reset`, once it has been restored.
        self.keeps_state: bool | None = None

    @classmethod
    def around(cls, thing: Any) -> Self:
        """Wrap a wrapper, a PyTorch module or a callable that exists already, as it is."""
        name = getattr(thing, "__name__", type(thing).__name__)
        return cls(name, partial(adapt, thing, name, None, {}))

    def rate(self, asked: int | None) -> int | None:
        """Return the rate to work at. One that contradicts the model's own is refused."""
        if asked and self.sample_rate and asked != self.sample_rate:
            raise EarbenchError(
                f"{self.name}: it works at {self.sample_rate} Hz, not at {asked} Hz. Leave the "
                "rate out, or change the model's."
            )
        return self.sample_rate if asked is None else asked

    def reset(self) -> None:
        """Call the model's own `reset`, if it has one."""
        if self._instance.reset:
            with self._blamed("in reset()"):
                self._instance.reset()

    def restore(self, sample_rate: int, block_size: int | None = None) -> None:
        """Make the model forget all audio. One with state but no `reset` is loaded again."""
        if self._instance.reset:
            self.reset()
            return
        if self.keeps_state is None:
            self.keeps_state = self._answers_change(sample_rate, block_size)
        if self.keeps_state and self._is_used:
            self._load()

    def is_chopped_by(self, block_size: int, sample_rate: int) -> bool:
        """Whether it keeps no state between blocks, and yet sounds different without them."""
        if self._instance.reset or self._answers_change(sample_rate, block_size):
            return False
        # A model may take only single blocks.
        with suppress(ToolError):
            return differ(
                self._probe(sample_rate, block_size),
                self._probe(sample_rate, block_size, whole=True),
            )
        return False

    def process(self, samples: Samples, sample_rate: int) -> Samples:
        """Give the model a whole signal in one call."""
        self._is_used = True
        with self._blamed(f"on {len(samples):,} samples", _BLOCKS_HINT):
            # Copied, because a model may write into its input.
            answer = self._instance.process(self._spread(samples).copy(), sample_rate)
            if self._instance.holds_back:
                return self._played_live([self._as_samples(answer, len(samples))], len(samples))
            return self._as_samples(answer)

    def stream(
        self, samples: Samples, sample_rate: int, block_size: int, timer: Timer = operator.call
    ) -> Samples:
        """Feed the model block by block, each through `timer`. The last one is padded."""
        if self.is_program:
            raise EarbenchError(f"{self.name}: a program takes whole files, and no block size.")
        self._is_used = True

        def process(block: Samples) -> Any:
            # A timer must cover the way back from a GPU, which waits for its work to end.
            return _off_device(self._instance.process(block, sample_rate))

        given = self._spread(to_multiple(samples, block_size))
        with self._blamed(f"on a block of {block_size:,} samples"):
            blocks = [
                self._as_samples(timer(process, given[start : start + block_size]), block_size)
                for start in range(0, len(given), block_size)
            ]
        return self._played_live(blocks, block_size) if blocks else given

    def _played_live(self, blocks: list[Samples], block_size: int) -> Samples:
        """Join a stream's answers, delayed by the most that it ever held back, as a host must."""
        lengths = np.array([len(block) for block in blocks])
        held_back = np.cumsum(block_size - lengths)
        last = lengths[-_SHORT_IN_A_ROW:]
        is_losing = len(last) == _SHORT_IN_A_ROW and bool(((last > 0) & (last < block_size)).all())
        is_losing = is_losing and held_back[-1] > block_size and lengths.max() < block_size
        shapes = {block.shape[1:] for block in blocks if len(block)} or {()}
        if is_losing or held_back.min() < 0 or len(shapes) > 1:
            odd = lengths[held_back.argmin()] if held_back.min() < 0 else lengths[-1]
            raise ToolError(
                f"{self.name}: it returned {odd:,} samples for a block of {block_size:,}. A "
                "streaming model returns as many as it is given, now or later, and always as many "
                "channels."
            )
        self.has_held_back |= bool(held_back.any())
        silence = np.zeros((held_back.max(), *shapes.pop()), np.float32)
        joined = np.concatenate([silence, *(block for block in blocks if len(block))])
        return joined[: len(blocks) * block_size]

    def _spread(self, samples: Samples) -> Samples:
        if samples.ndim == 2 or not self.channels:
            return samples
        return np.repeat(samples[:, None], self.channels, axis=1)

    def _load(self) -> None:
        self._on_stage(True)
        # Seeded, so that weights drawn at random are the same in every copy.
        with self._blamed("while loading"), seeded(0):
            self._instance = self._make()
        self._on_stage(False)
        self._is_used = False

    def _answers_change(self, sample_rate: int, block_size: int | None) -> bool:
        with suppress(ToolError):
            first, second = (self._probe(sample_rate, block_size) for _ in range(2))
            return not np.array_equal(first, second)
        return True

    def _probe(self, sample_rate: int, block_size: int | None, *, whole: bool = False) -> Samples:
        # Whole blocks, because the silence of padding could flush the state out.
        length = _PROBE_SAMPLES + -_PROBE_SAMPLES % (block_size or self.block_size or 1)
        noise = np.random.default_rng(0).uniform(-0.5, 0.5, length).astype(np.float32)
        with seeded(0):
            made = run_samples(self, noise, sample_rate, block_size, whole=whole)
        self._on_stage(False)
        return made

    def _as_samples(self, answer: Any, frames: int | None = None) -> Samples:
        """Always copies, because a model may use its buffer again."""
        is_array = hasattr(answer, "shape") or isinstance(answer, list)
        array = np.asarray(_off_device(answer)) if is_array else None
        if frames and array is not None and not array.size:
            return np.empty(0, np.float32)
        if array is None or array.dtype.kind != "f":
            what = type(answer).__name__ if array is None else f"{array.dtype} values"
            raise ToolError(
                f"{self.name}: it returned {what}. Return one array or tensor of floating-point "
                "samples, with full scale at 1."
            )
        shape = array.shape
        if array.ndim > 1:
            array = np.atleast_1d(array.squeeze())
        if array.ndim == 2 and len(array) != frames and len(array) < array.shape[1]:
            array = array.T
        if not array.size or array.ndim not in (1, 2) or array[0].size > _MOST_CHANNELS:
            raise ToolError(
                f"{self.name}: it returned the shape {shape}, which is not audio. Return "
                "(samples,), (channels, samples) or (1, channels, samples)."
            )
        return array.astype(np.float32, order="C")

    @contextmanager
    def _blamed(self, when: str, hint: str = "") -> Iterator[None]:
        try:
            yield
        except EarbenchError:
            raise
        except (Exception, SystemExit) as error:
            if isinstance(error, ModuleNotFoundError) and error.name == "torch":
                raise MissingTorchError(self.name) from error
            is_about_shapes = isinstance(error, AssertionError | RuntimeError | ValueError)
            summary, _, whole = describe_error(error).partition("\n")
            summary += hint if is_about_shapes else ""
            raise ToolError(f"{self.name}: {when}, it raised {summary}\n{whole}") from error


def load_model(
    spec: str,
    *,
    device: str = "cpu",
    config: Mapping[str, Any] | None = None,
    on_stage: OnStage | None = None,
    mono: bool = True,
) -> Model:
    """Load `file.py:name`, `module:name`, or a TorchScript, ONNX or VST3 file.

    The name is a function of samples, a wrapper or other callable object, its class, or a function
    that makes one. `config` gives keyword arguments to whichever is named.
    """
    make = partial(build, str(spec), device, dict(config or {}))
    return Model(str(spec), make, on_stage, mono=mono)


def render_samples(
    model: Model,
    samples: Samples,
    sample_rate: int,
    *,
    block_size: int | None = None,
    seed: int = 0,
    whole: bool = False,
) -> Samples:
    """Return what a model, seeded and with no memory of earlier audio, makes of `samples`.

    With `block_size`, the input is padded to whole blocks and fed block by block, or in one call if
    `whole`. The padding is cut off again. The result has `sample_rate`, whatever the model's own.
    """
    require_block_size(block_size)
    samples = np.asarray(samples, np.float32)
    if samples.ndim == 2 and not model.takes_channels:
        samples = mix_down(samples) if samples.shape[1] > 1 else samples[:, 0]
    elif model.channels:
        model.channels = samples.shape[1] if samples.ndim == 2 else 1
    rate = model.sample_rate or sample_rate
    given = _resampled(samples, sample_rate, rate)
    if not len(given):
        raise EarbenchError("There are no samples to render.")
    # A model's `reset` may draw at random too.
    with seeded(seed):
        model.restore(rate, block_size)
    with seeded(seed):
        made = run_samples(model, given, rate, block_size, whole=whole)
    if not np.isfinite(made).all():
        first = np.argwhere(~np.isfinite(made))[0, 0] / rate
        raise ToolError(f"{model.name}: its output is NaN or infinite, first at {first:.3f} s.")
    result = _resampled(made, rate, sample_rate)
    if len(made) == len(given):
        # Resampling there and back may round the length.
        return to_multiple(result, len(samples))[: len(samples)]
    return result


def differ(one: Samples, other: Samples) -> bool:
    """Whether two outputs differ by more than a GPU's sums, which come in no fixed order."""
    return one.shape != other.shape or bool(np.abs(one - other).max() > 1e-3 * np.abs(one).max())


def require_block_size(block_size: int | None) -> None:
    """Refuse a size that no audio host has."""
    if block_size is not None and not 1 <= block_size <= _LARGEST_BLOCK:
        raise EarbenchError(f"The block size must be 1 to {_LARGEST_BLOCK:,}, not {block_size}.")


def require_room(path: Path, duration: float, sample_rate: int) -> None:
    """Refuse a recording that is too long to be given to a model, before it is decoded."""
    if duration * sample_rate > _MOST_SAMPLES:
        raise AudioError(
            f"{path}: it lasts {duration / 60:,.0f} minutes, and a model is given at most "
            f"{_MOST_SAMPLES // sample_rate // 60:,} at {sample_rate:,} Hz. Cut it into parts."
        )


def to_multiple(samples: Samples, multiple: int) -> Samples:
    """Return a copy, with zeros added up to a multiple of `multiple` frames."""
    zeros = np.zeros((-len(samples) % multiple, *samples.shape[1:]), samples.dtype)
    return np.concatenate([samples, zeros])


def run_samples(
    model: Model, samples: Samples, rate: int, block_size: int | None, *, whole: bool = False
) -> Samples:
    """Give a signal to a model as it is, block by block or padded to whole blocks."""
    if block_size and not whole:
        return model.stream(samples, rate, block_size)[: len(samples)]
    given = to_multiple(samples, block_size or model.block_size or 1)
    made = model.process(given, rate)
    # A tail that the model adds of its own accord is kept.
    return made[: len(samples) + max(0, len(made) - len(given))]


def _resampled(samples: Samples, old_rate: int, new_rate: int) -> Samples:
    if old_rate == new_rate:
        return samples
    channels = samples.shape[1] if samples.ndim == 2 else None
    return np.concatenate(list(Resampler(old_rate, new_rate, channels).stream([samples])))


def _off_device(answer: Any) -> Any:
    if not hasattr(answer, "detach"):
        return answer
    tensor = answer.detach().cpu()
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy()
