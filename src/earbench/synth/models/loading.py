"""From what a user names (a function, a class, a factory, a file) to something that makes sound."""

import inspect
import numbers
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from earbench.audio import Samples
from earbench.errors import EarbenchError, suggest
from earbench.support.user_code import attribute_of, load_module, parameters_of
from earbench.synth.models import plugins, pytorch
from earbench.synth.models.instance import Instance
from earbench.synth.models.onnx import load_onnx

_RATE_NAMES = ("sample_rate", "sr", "sampling_rate", "samplerate", "fs")
_RATE_ARGUMENT = re.compile(r"(sr|fs|srate|sampl(e|ing)(rate|freq(uency)?))(hz)?")
# These could as well be a tremolo's, and the last stands for an argument that is not used.
_VAGUE_RATE_ARGUMENTS = ("rate", "ratehz", "hz", "hertz", "")
_LOWEST_USUAL_RATE = 8000
_NO_DEVICE = "it is given NumPy samples and picks its own device, so --device has no effect."


def build(spec: str, device: str, config: Mapping[str, Any]) -> Instance:
    """Load what `spec` names, afresh."""
    source, _, name = spec.rpartition(":")
    if Path(spec).suffix.lower() in plugins.SUFFIXES and Path(spec).exists():
        return plugins.load_plugin_file(Path(spec), config)
    if Path(spec).suffix.lower() == ".onnx" and Path(spec).is_file():
        return load_onnx(Path(spec), device, config)
    if Path(spec).suffix != ".py" and Path(spec).is_file():
        return adapt(pytorch.load_torchscript(Path(spec), device), spec, device, config)
    if Path(spec).is_dir():
        raise EarbenchError(f"{spec}: this is a folder. Give file.py:function, or a model's file.")
    if not source and not Path(spec).exists():
        raise EarbenchError(
            f"{spec}: there is no such file. Give file.py:function, a TorchScript, ONNX or VST3 "
            "file, or a command with {source} in it."
        )
    if not source or not name:
        raise EarbenchError(f"{spec}: name the model in it, as in {source or spec}:process.")
    if not source.endswith(".py") and not all(map(str.isidentifier, source.split("."))):
        raise EarbenchError(f"{source}: this is neither a .py file nor the name of a module.")
    module = load_module(source)
    thing = attribute_of(module, name, where=source)
    if inspect.isclass(thing) or _is_factory(thing, config):
        _require_accepted(thing, spec, config)
        return adapt(thing(**config), spec, device, {})
    # A plain function keeps its state in its file, so that is where its `reset` is.
    is_plain = inspect.isfunction(thing)
    return adapt(thing, spec, device, config, home=module if is_plain else None)


def adapt(
    thing: Any, name: str, device: str | None, config: Mapping[str, Any], *, home: object = None
) -> Instance:
    """Give any kind of model one interface. With no `device`, a module is left as it is."""
    if plugins.is_plugin(thing):
        return plugins.plugin_instance(thing, name, config)
    owner: Any = thing.__self__ if inspect.ismethod(thing) else thing
    call = thing if callable(thing) else getattr(thing, "forward", None)
    if not callable(call):
        raise EarbenchError(
            f"{name}: this gives a {type(thing).__name__}, not a model. A model is a function of "
            "samples, or an object that can be called with them."
        )
    reset = _reset_of(owner) or _reset_of(home)
    is_torch = pytorch.is_torch_module(owner)
    if is_torch:
        if device:
            owner.to(pytorch.checked_device(device))
            owner.eval()
        on_samples = pytorch.on_samples(owner, partial(call, **config), device)
        reset = reset and pytorch.without_gradients(reset)
    block_size = getattr(owner, "block_size", None)
    return Instance(
        (lambda samples, _: on_samples(samples)) if is_torch else _with_rate(call, name, config),
        reset,
        _rate_of(owner, name),
        block_size if isinstance(block_size, int) and block_size > 0 else None,
        warnings=() if is_torch or device in (None, "cpu") else (f"{name}: {_NO_DEVICE}",),
    )


def _is_factory(thing: Any, config: Mapping[str, Any]) -> bool:
    """A function that wants no samples makes the model."""
    parameters = parameters_of(thing) if inspect.isroutine(thing) else None
    return parameters is not None and all(
        p.name in config or p.default is not p.empty or p.kind is p.VAR_KEYWORD for p in parameters
    )


def _require_accepted(call: Any, name: str, config: Mapping[str, Any], given: int = 0) -> None:
    """Check the settings against what `call` takes after its first `given` arguments."""
    parameters = parameters_of(call)
    if parameters is None:
        return
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)][given:]
    known = [p.name for p in named]
    unknown = [key for key in config if key not in known]
    if unknown and not any(p.kind is p.VAR_KEYWORD for p in parameters):
        raise EarbenchError(
            f"{name}: it has no setting {unknown[0]!r}. {suggest(unknown[0], known)}"
        )
    if lacking := [p.name for p in named if p.default is p.empty and p.name not in config]:
        otherwise = "name a function without arguments that returns the model"
        if given:
            otherwise = "call it sample_rate if it is the rate"
        raise EarbenchError(
            f"{name}: it needs a value for {lacking[0]!r}. Give one as a setting (--set "
            f"{lacking[0]}=VALUE), or {otherwise}."
        )


def _with_rate(call: Any, name: str, config: Mapping[str, Any]) -> Callable[[Samples, int], Any]:
    """Pass the rate to a function that has an argument named for it."""
    others = (parameters_of(call) or [])[1:]
    asking = [p for p in others if p.name not in config and _asks_for_rate(p)]
    named = min(asking, key=lambda p: _plain_name(p) in _VAGUE_RATE_ARGUMENTS, default=None)
    if named and named.kind is not named.POSITIONAL_ONLY:
        _require_accepted(call, name, {**config, named.name: 0}, given=1)
        return lambda samples, rate: call(samples, **{named.name: rate}, **config)
    if named and named is others[0]:
        _require_accepted(call, name, config, given=2)
        return lambda samples, rate: call(samples, rate, **config)
    _require_accepted(call, name, config, given=1)
    return lambda samples, _: call(samples, **config)


def _asks_for_rate(parameter: inspect.Parameter) -> bool:
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        return False
    name, default = _plain_name(parameter), parameter.default
    if default is parameter.empty and name in _VAGUE_RATE_ARGUMENTS:
        return True
    has_usual_rate = isinstance(default, int | float) and default >= _LOWEST_USUAL_RATE
    return bool(_RATE_ARGUMENT.fullmatch(name)) or (name == "rate" and has_usual_rate)


def _plain_name(parameter: inspect.Parameter) -> str:
    return parameter.name.replace("_", "").lower()


def _reset_of(owner: object) -> Callable[[], object] | None:
    reset = getattr(owner, "reset", None)
    is_inherited = getattr(reset, "__module__", "") == "earbench.synth.nas_eval.wrapper"
    return reset if callable(reset) and not is_inherited else None


def _rate_of(owner: object, model: str) -> int | None:
    """Read the rate that a model gives as an attribute, a method or a tensor."""
    for name in _RATE_NAMES:
        value: Any = getattr(owner, name, None)
        value = value() if callable(value) else value
        value = value.item() if hasattr(value, "item") else value
        if value is None:
            continue
        if not isinstance(value, numbers.Real) or not float(value).is_integer() or value <= 0:
            raise EarbenchError(f"{model}: its {name} is {value!r}, not a whole number above 0.")
        return int(float(value))
    return None
