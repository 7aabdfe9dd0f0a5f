"""Audio plug-ins, through pedalboard. Its licence is the GPL, so the user installs it."""

import sys
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from earbench.audio import Samples
from earbench.errors import EarbenchError, suggest
from earbench.synth.models.instance import Instance

SUFFIXES = (".vst3", ".component")


def is_plugin(thing: object) -> bool:
    """Tell without importing pedalboard: whoever made a plug-in has imported it already."""
    pedalboard = sys.modules.get("pedalboard")
    return pedalboard is not None and isinstance(thing, pedalboard.Plugin)


def load_plugin_file(path: Path, config: Mapping[str, Any]) -> Instance:
    """Load a VST3 or Audio Unit effect. `plugin_name` chooses among several in one file."""
    if not find_spec("pedalboard"):
        raise EarbenchError(
            f"{path}: a plug-in is loaded through pedalboard, which is not installed. Its licence "
            "is the GPL. To install it, run: pip install pedalboard"
        )
    settings = dict(config)
    name = settings.pop("plugin_name", None)
    try:
        plugin = import_module("pedalboard").load_plugin(str(path.absolute()), plugin_name=name)
    except (ImportError, ValueError) as error:
        raise EarbenchError(f"{path}: {error}") from error
    if not plugin.is_effect:
        raise EarbenchError(f"{path}: this is an instrument, which takes notes and no audio.")
    return plugin_instance(plugin, str(path), settings)


def plugin_instance(plugin: Any, name: str, config: Mapping[str, Any]) -> Instance:
    """Set a plug-in's parameters, and run it as a live host does, without hiding its latency."""
    own = [key for key, value in vars(type(plugin)).items() if isinstance(value, property)]
    known = list(getattr(plugin, "parameters", own))
    for key, value in config.items():
        if key not in known:
            raise EarbenchError(f"{name}: it has no parameter {key!r}. {suggest(key, known)}")
        try:
            setattr(plugin, key, value)
        except (ValueError, TypeError, AttributeError) as error:
            raise EarbenchError(f"{name}: {key} cannot be {value!r}: {error}") from error
    needs_stereo = False

    def process(samples: Samples, sample_rate: int) -> Samples:
        nonlocal needs_stereo
        rows = np.ascontiguousarray(np.atleast_2d(samples.T))
        is_mono = len(rows) == 1
        rows = np.tile(rows, (2, 1)) if is_mono and needs_stereo else rows
        try:
            made = plugin.process(rows, sample_rate, reset=False)
        except ValueError as error:
            if len(rows) > 1 or "channel" not in str(error):
                raise
            needs_stereo = True
            return process(samples, sample_rate)
        return np.asarray(made.mean(axis=0) if is_mono else made.T)

    return Instance(process, plugin.reset, takes_channels=True, holds_back=True)
