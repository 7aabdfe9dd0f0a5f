"""Where the dependencies of a tool or a condition start, here and on a device."""

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from earbench.errors import ToolError
from earbench.support.cache import data_digest
from earbench.support.dependencies import kinds
from earbench.support.dependencies.paths import possible_paths
from earbench.support.dependencies.scripts import mentions_in
from earbench.support.dependencies.states import PACKAGE
from earbench.support.dependencies.survey import Origins
from earbench.support.plugins import forget_changed_plugins, plugin_files
from earbench.targets.target import Limits, Target
from earbench.tools.tool import Tool

if TYPE_CHECKING:
    from earbench.conditions import Condition

_PROBING = Limits(600, 10_000_000)
# Prints the content of each program, file or folder, and of the scripts beside a program that is
# not the system's. After a line "times", it prints when each of them last changed.
_PROBE = """
each() {
  action=$1; shift
  for word in "$@"; do
    case $word in "~/"*) word=$HOME/${word#"~/"};; /*) ;; *) word=$(command -v "$word");; esac
    if [ -d "$word" ]; then find "$word" -type f | sort | while read -r x; do $action "$x"; done
    elif [ -f "$word" ]; then
      $action "$word"
      case $word in /bin/*|/usr/bin/*|/system/*) continue;; esac
      [ -x "$word" ] || case $word in *.py|*.sh) ;; *) continue;; esac
      for x in "${word%/*}"/*.sh "${word%/*}"/*.py "${word%/*}"/*.so "${word%/*}"/*/*.py; do
        if [ -f "$x" ]; then $action "$x"; fi
      done
    fi
  done
}
content() { cksum "$1" || md5sum "$1" || ls -lLn "$1"; }
changed() { stat -Lc '%Z %i' "$1"; }
each content "$@"; echo times; each changed "$@"; true
"""


def tool_origins(tool: Tool) -> Origins:
    """Return what a tool's definition names. A plug-in may be what reads its results."""
    files = tool.files
    given = files.inputs if files.given is None else files.given
    inputs = tuple(os.path.normpath(path.absolute()) for path in given)
    plugins = plugin_files("formats") + plugin_files("tasks") + plugin_files("measures")
    if tool.traits.is_plugin:
        plugins += [x for x in inputs if x.endswith(".py") and not x.startswith(f"{PACKAGE}/")]
    folder = os.path.normpath(files.folder.absolute())
    has_program = tool.traits.is_program or tool.traits.starts_program
    return Origins(folder, inputs, files.words, has_program, tuple(plugins))


def condition_origins(condition: "Condition") -> Origins | None:
    """Return a condition's files and plug-ins, if it has any."""
    from earbench.conditions.catalogue import BUILT_IN

    effects = [step.effect for step in condition.steps if step.effect not in BUILT_IN]
    plugins = tuple(plugin_files("conditions", effects)) if effects else ()
    inputs = tuple(os.path.normpath(path.absolute()) for path in condition.files)
    return Origins("/", inputs, plugins=plugins) if inputs or plugins else None


def reload_changed_plugins() -> None:
    """Have a plug-in that was edited since this process imported it be imported again."""
    if forget_changed_plugins() and "earbench.conditions.catalogue" in sys.modules:
        from earbench.conditions.catalogue import find_effect

        find_effect.cache_clear()


def device_state(
    target: Target, programs: Sequence[str], words: Sequence[str], *, folder: str
) -> tuple[str, str] | None:
    """Digest the content, and the times, of a device's own programs and the files that words name.

    What lies in `folder` is sent from here. Return None if the device does not answer.
    """
    theirs = [word for word in words if not word.startswith(f"{folder}/")]
    parts = [part for word in theirs for part in possible_paths(word, folder)]
    paths = [x for x in parts if x.startswith(("/", "~/")) and x.count("/") > 1 and "\0" not in x]
    written = mentions_in(" ".join(theirs), is_python=False).written
    inputs = [
        path
        for path in paths
        if not path.startswith(("/dev/", "/proc/", "/sys/"))
        and not f"{folder}/".startswith(f"{path.rstrip('/')}/")
        and path.rpartition("/")[2] not in written
        and not kinds.is_named_like_output(path.rstrip("/"))
    ]
    if not programs and not inputs:
        return "", ""
    command = ["sh", "-c", _PROBE, "sh", *programs, *dict.fromkeys(inputs)]
    try:
        outcome = target.run(command, "/", _PROBING)
    except ToolError:
        return None
    if outcome.ending != "exited" or outcome.status:
        return None
    content, _, times = outcome.stdout.rpartition(b"times\n")
    return data_digest(content), data_digest(times)
