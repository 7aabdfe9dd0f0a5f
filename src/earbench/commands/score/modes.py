"""The modes of `score` whose files do not hold plain detections.

Each is one function in a module of its own, which is imported on use. The function is public. It
takes the truth, the estimates, `seed` and `command`, saves a run and returns it. Its other keywords
are the flags that the mode accepts.
"""

import inspect
from collections.abc import Callable, Collection
from pkgutil import resolve_name

from earbench.errors import EarbenchError
from earbench.runs import Run

# mode: "module:function", under this package
OTHER_MODES = {
    "text": "text:score_text",
    "diarization": "diarization:score_diarization",
    "pexeso": "fingerprinting:score_pexeso",
    "baf": "fingerprinting:score_baf",
}


def scorer_of(mode: str, flags: Collection[str]) -> Callable[..., Run]:
    """Import a mode's function, and refuse those of the given flags that it has no keyword for."""
    function: Callable[..., Run] = resolve_name(f"{__package__}.{OTHER_MODES[mode]}")
    refuse_flags(mode, [x for x in flags if x not in inspect.signature(function).parameters])
    return function


def refuse_flags(mode: str, flags: Collection[str]) -> None:
    """Say of the first of these flags, if there is any, that it belongs to another mode."""
    for flag in flags:
        raise EarbenchError(
            f"--{flag.replace('_', '-')} has no meaning in {mode} mode. Leave it out, or choose "
            "another --mode."
        )
