"""Finding tasks. Each is registered under the entry-point group `earbench.tasks`."""

from earbench.entries.sections import ToolSection
from earbench.errors import suggest
from earbench.support.plugins import load_plugin, plugin_names
from earbench.tasks.task import AnyTask

# What a tool returns if it does not say, and no task recognises it.
_USUAL = "events"


def installed_tasks() -> dict[str, type[AnyTask]]:
    """Return each task, by the name that a tool gives as its `returns`."""
    return {name: load_plugin("tasks", name) for name in plugin_names("tasks")}


def task_of(tool: ToolSection) -> type[AnyTask]:
    """Return the task that judges a tool."""
    tasks = installed_tasks()
    if tool.returns is None:
        return next((task for task in tasks.values() if task.recognises(tool)), tasks[_USUAL])
    if tool.returns not in tasks:
        message = f"{tool.returns!r} is not allowed. {suggest(tool.returns, tasks)}"
        raise tool.place.error("returns", message)
    return tasks[tool.returns]
