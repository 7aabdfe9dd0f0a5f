"""Compiling the trackers' inner loops with numba, and loading them quickly on later runs.

numba keeps the machine code on disk, and compiles a function again when its own file changes. It
does not notice a change to a function that is called from another file, so keep such functions
together.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime.nrt import rtsys

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(signature: str, *, allocates: bool = True) -> Callable[[_Function], _Function]:
    """Compile a function now, or load it. It runs without the GIL.

    A function that never `allocates` an array can take slices without counting references.
    """

    def compile_now(function: _Function) -> _Function:
        compiler = partial(njit, signature, nogil=True, error_model="numpy", _nrt=allocates)
        with _compiler_on_demand():
            try:
                return cast(_Function, compiler(cache=True)(function))
            except (OSError, RuntimeError):
                # There is no folder to keep it in, or that is full.
                return cast(_Function, compiler(cache=False)(function))

    return compile_now


@contextmanager
def _compiler_on_demand() -> Iterator[None]:
    """Put off the set-up of numba's compiler until something has to be compiled.

    Before it reads its cache, numba calls `refresh`, which imports its version of all of NumPy, and
    SciPy's linear algebra. That takes as long as tracking a minute of sound. Code from the cache
    needs only numba's allocator.
    """
    with global_compiler_lock, event.install_listener("numba:compile", _CompileListener()):
        context = cpu_target.target_context
        vars(context)["refresh"] = partial(rtsys.initialize, context)
        try:
            yield
        finally:
            vars(context).pop("refresh", None)


class _CompileListener(event.Listener):
    """When compiling starts, gives numba its own `refresh` back, and tells the user once."""

    has_spoken = False

    def on_start(self, _: object) -> None:
        vars(cpu_target.target_context).pop("refresh", None)
        if not _CompileListener.has_spoken:
            logging.getLogger(__name__).warning(
                "Compiling the pitch tracker, which takes some seconds. This happens only once."
            )
        _CompileListener.has_spoken = True

    def on_end(self, _: object) -> None:
        pass
