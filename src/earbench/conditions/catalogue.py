"""The effects by name: those built in, then those that plug-ins register."""

import re
from functools import cache

from earbench.conditions.effect import Effect
from earbench.conditions.effects import (
    codecs,
    delays,
    dynamics,
    filters,
    noise,
    reverb,
    scenes,
    stretch,
)
from earbench.errors import EarbenchError, suggest
from earbench.support.plugins import load_plugin, plugin_names

CLEAN = "clean"
BUILT_IN: dict[str, Effect] = {
    "noise": noise.noise,
    "reverb": reverb.reverb,
    "under": scenes.under,
    "room": scenes.room,
    "echo": delays.echo,
    "chorus": delays.chorus,
    "flanger": delays.flanger,
    "bandpass": filters.bandpass,
    "lowpass": filters.lowpass,
    "highpass": filters.highpass,
    "resample": filters.resample,
    "speed": stretch.speed,
    "tempo": stretch.tempo,
    "pitch": stretch.pitch,
    "gain": dynamics.gain,
    "clip": dynamics.clip,
    "tremolo": dynamics.tremolo,
    "dropouts": dynamics.dropouts,
    "fm_radio": dynamics.fm_radio,
    "mp3": codecs.mp3,
    "opus": codecs.opus,
    "aac": codecs.aac,
    "gsm": codecs.gsm,
    "telephone": codecs.telephone,
}
_ALIASES = {
    CLEAN: ("none", "original"),
    "reverb": ("reverberation", "ir", "impulseresponse"),
    "flanger": ("flange",),
    "bandpass": ("band",),
    "resample": ("resampling",),
    "tempo": ("timestretch",),
    "pitch": ("pitchshift",),
    "gain": ("volume",),
    "clip": ("clipping",),
    "dropouts": ("dropout",),
    "fm_radio": ("fm", "radio", "fmcompression", "fmradiocompression", "compression"),
}


def plain_name(word: str) -> str:
    """Return a name without the case and punctuation that its spellings differ in."""
    return re.sub(r"[-_\s]", "", word).casefold()


_BY_SPELLING = {
    plain_name(spelling): name
    for name in (CLEAN, *BUILT_IN)
    for spelling in (name, *_ALIASES.get(name, ()))
}


def effect_name(spelling: str) -> str:
    """Return the canonical name of an effect, given any of its spellings or aliases."""
    if name := _BY_SPELLING.get(plain_name(spelling)):
        return name
    plugins = {plain_name(name): name for name in plugin_names("conditions")}
    if name := plugins.get(plain_name(spelling)):
        return name
    hint = suggest(spelling, [CLEAN, *BUILT_IN, *plugins.values()])
    if not hint.startswith("Did"):
        hint = "`earbench degrade --list` shows them all."
    raise EarbenchError(f"there is no condition {spelling[:40]!r}. {hint}")


@cache
def find_effect(name: str) -> Effect:
    """Return the effect that has a canonical name."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    try:
        plugin = load_plugin("conditions", name)
    except Exception as error:
        raise EarbenchError(f"the plug-in {name!r} cannot be loaded: {error!r}.") from error
    if not (hasattr(plugin, "apply") and hasattr(plugin, "parameters")):
        raise EarbenchError(f"the plug-in {name!r} needs both `parameters` and `apply`.")
    return Effect(plugin.parameters, plugin.apply)
