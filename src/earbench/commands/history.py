"""`earbench runs`: listing, naming and deleting saved runs."""

from collections.abc import Iterator, Sequence

from earbench.errors import EarbenchError
from earbench.runs import Run, RunStore


def saved_runs(*, overall_only: bool = False) -> list[Run]:
    """Return the saved runs, oldest first, without their cases."""
    store = RunStore()
    runs = [store.load(head.id, cases=False, details=False) for head in store.heads()]
    if overall_only:
        for run in runs:
            run.measurements = [x for x in run.measurements if x.is_overall]
    return runs


def name_run(reference: str, name: str) -> str:
    """Name a run, or remove its name with "", and return its id."""
    if name == "last" or ":" in name or name.endswith(".json") or not name.isprintable():
        raise EarbenchError(f"{name!r} would be taken for something else. Choose another name.")
    store = RunStore()
    store.rename(run_id := store.find(reference), name or None)
    return run_id


def delete_runs(references: Sequence[str]) -> Iterator[str]:
    """Delete runs, and yield the id of each. If one is not found, none is deleted."""
    store = RunStore()
    for run_id in dict.fromkeys([store.find(reference) for reference in references]):
        store.delete(run_id)
        yield run_id
