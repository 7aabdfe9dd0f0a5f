"""Models in ONNX files, run by ONNX Runtime on the CPU.

The first input and the first output are the audio. An input called `sr` is given the sample rate.
Others that have no setting are state: each starts as zeros, and is then fed the next output.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from earbench.audio import Samples
from earbench.errors import EarbenchError, require_extra, suggest
from earbench.synth.models.instance import Instance

_TYPES = {
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(float16)": np.float16,
    "tensor(int32)": np.int32,
    "tensor(int64)": np.int64,
}
_RATE_INPUTS = ("sr", "sample_rate", "sampling_rate", "fs")


def load_onnx(path: Path, device: str, config: Mapping[str, Any]) -> Instance:
    """Load a file. `config` gives constant values to inputs, by name."""
    require_extra(f"{path}: an ONNX file", "onnx", "onnxruntime")
    import onnxruntime

    if device != "cpu":
        raise EarbenchError(f"{path}: an ONNX file runs on the CPU. Leave the device out.")
    try:
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise EarbenchError(f"{path}: ONNX Runtime cannot load this file: {error}") from error
    graph = _Graph(path, session, config)
    stated = session.get_modelmeta().custom_metadata_map.get("sample_rate", "")
    rate = int(stated) if stated.isdecimal() else None
    return Instance(graph.process, graph.reset, rate, graph.block_size)


class _Graph:
    def __init__(self, path: Path, session: Any, config: Mapping[str, Any]) -> None:
        self._session, inputs = session, session.get_inputs()
        if not inputs or not inputs[0].shape or any(x.type not in _TYPES for x in inputs):
            raise EarbenchError(f"{path}: its first input must be audio, and all of them numbers.")
        self._audio, *others = inputs
        if not np.issubdtype(_TYPES[self._audio.type], np.floating):
            raise EarbenchError(
                f"{path}: its first input, {self._audio.name!r}, takes whole numbers and not "
                "audio. If it is a text-to-speech model, call it from a Python function that "
                "takes the text, and test that in a suite."
            )
        self._constants = _constants(path, others, config)
        others = [x for x in others if x.name not in config]
        self._rates = [x for x in others if x.name.lower() in _RATE_INPUTS]
        self._states = [x for x in others if x not in self._rates]
        if lacking := self._states[len(session.get_outputs()) - 1 :]:
            name = lacking[0].name
            raise EarbenchError(f"{path}: it needs a value for {name!r}. Give --set {name}=VALUE.")
        self._shape = _shape_of(self._audio)
        # Time runs along the last axis that is free or long, such as the middle of (1, samples, 1).
        free = [at for at, size in enumerate(self._audio.shape) if size not in (1, 2)]
        self._time_axis = free[-1] if free else len(self._shape) - 1
        size = self._audio.shape[self._time_axis]
        self.block_size = size if isinstance(size, int) else None
        self.reset()

    def reset(self) -> None:
        self._state = {x.name: _filled(x, 0) for x in self._states}

    def process(self, samples: Samples, sample_rate: int) -> Any:
        size = self.block_size or len(samples)
        if len(samples) % size:
            raise ValueError(f"it takes blocks of {size:,} samples")
        blocks = (samples[at : at + size] for at in range(0, len(samples), size))
        return np.concatenate([self._run(block, sample_rate) for block in blocks])

    def _run(self, samples: Samples, sample_rate: int) -> Any:
        shape = [x for at, x in enumerate(self._shape) if at != self._time_axis]
        rows = np.atleast_2d(samples.T)
        if len(rows) > 1 and shape:
            shape[-1] = len(rows)
        given = np.moveaxis(
            np.broadcast_to(rows if shape else rows[0], [*shape, len(samples)]), -1, self._time_axis
        )
        feed = {self._audio.name: np.ascontiguousarray(given, _TYPES[self._audio.type])}
        feed |= {x.name: _filled(x, sample_rate) for x in self._rates}
        made, *state = self._session.run(None, feed | self._constants | self._state)
        self._state = dict(zip(self._state, state, strict=False))
        made = np.atleast_1d(made.squeeze())
        return made.T if made.ndim == 2 and len(made) < made.shape[1] else made


def _constants(path: Path, inputs: list[Any], config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the array that each setting gives to the input of its name."""
    nodes, constants = {node.name: node for node in inputs}, {}
    for name, value in config.items():
        if name not in nodes:
            raise EarbenchError(f"{path}: it has no input {name!r}. {suggest(name, nodes)}")
        node = nodes[name]
        refusal = f"{path}: {name} cannot be {value!r}, as it is a {node.type} shaped {node.shape}."
        try:
            constants[name], exact = _filled(node, value), np.asarray(value, float)
        except (ValueError, TypeError, OverflowError) as error:
            raise EarbenchError(refusal) from error
        if constants[name].dtype.kind == "i" and np.any(constants[name] != exact):
            raise EarbenchError(refusal)
    return constants


def _shape_of(node: Any) -> list[int]:
    """A size that is left open, such as that of the batch, is 1."""
    return [size if isinstance(size, int) else 1 for size in node.shape]


def _filled(node: Any, value: Any) -> Any:
    return np.full(_shape_of(node), value, _TYPES[node.type])
