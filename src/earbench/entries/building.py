"""Running the `build` commands of a suite's tools."""

import logging
import shlex
from collections.abc import Iterable
from contextlib import closing

from earbench.entries.sections import ToolSection
from earbench.entries.tools import variables_of
from earbench.errors import ToolError
from earbench.support.git import LOCATING_VARIABLES
from earbench.targets.target import Limits

_LIMITS = Limits(timeout_s=3600, stream_bytes=100_000_000)
_SHOWN_LINES = 15

_log = logging.getLogger(__name__)


class BuildError(ToolError):
    """A tool's `build` failed."""


def build_tools(sections: Iterable[ToolSection]) -> None:
    """Run each different command once, on this machine."""
    done = set()
    for section in sections:
        if section.build and (key := (section.build, repr(section.env))) not in done:
            done.add(key)
            _build(section, section.build)


def _build(section: ToolSection, command: str) -> None:
    from earbench.targets.local import LocalTarget

    if "\0" in command:
        raise section.place.error("build", "a command cannot hold a NUL character.")
    folder = str(section.place.path.parent)
    script = command.replace("{ConfigDir}", shlex.quote(folder))
    words = ["/bin/sh", "-ec", f"unset {' '.join(LOCATING_VARIABLES)}\nexec 1>&2\n{script}"]
    _log.info("Building in %s: %s", folder, command)
    with closing(LocalTarget()) as target:
        outcome = target.run(words, folder, _LIMITS, environment=variables_of(section))
    if outcome.ending != "exited" or outcome.status:
        how = f"exit code {outcome.status}" if outcome.ending == "exited" else f"a {outcome.ending}"
        said = outcome.stderr.decode(errors="replace").splitlines()[-_SHOWN_LINES:]
        raise BuildError("\n  ".join([f"The build `{command}` ended with {how}.", *said]))
