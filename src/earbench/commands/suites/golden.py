"""`earbench test --update-references`: writing tools' outputs as their golden files."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from earbench.commands.shared.placement import Placement
from earbench.errors import EarbenchError, some
from earbench.runner import Case, Plan, Stage, group_into_jobs, run_plan
from earbench.runs import RunStore, new_run
from earbench.targets.local import LocalTarget
from earbench.tasks.audio.measured import Measured
from earbench.tasks.audio.references import claim_folders
from earbench.tools.tool import Tool


def update_references(cases: Iterable[Case], placement: Placement, jobs: int | None) -> str:
    """Run each test that has a `reference` once, without conditions, and say what was written.

    The run that follows makes every output again, so it also shows whether a tool repeats itself.
    """
    wanted = (case for case in cases if case.companion and not case.change)
    # Every device would write the same file.
    chosen = list({(x.path, x.tool.name, x.companion): x for x in reversed(list(wanted))}.values())
    if not chosen:
        raise EarbenchError("--update-references: no test has a `reference`. Give it a new folder.")
    claim_folders([(case.truth.of_tool(case.tool.name), case.path) for case in chosen])
    writers: dict[Tool, Tool] = {
        x.tool: replace(x.tool, updates_references=True)
        for x in chosen
        if isinstance(x.tool, Measured)
    }
    chosen = [replace(case, tool=writers[case.tool]) for case in chosen]
    stage = Stage(
        jobs=group_into_jobs(chosen),
        size=len(chosen),
        stations=list(dict.fromkeys((case.tool, case.target) for case in chosen)),
        set_up=lambda tool, workspace: tool.set_up(workspace),
        tears_down=True,
        serial=jobs == 1,
    )
    # This run is not kept. A target's folders are removed even if earbench is killed.
    with closing(LocalTarget()) as host:
        run = new_run("test", "", {}, ())
        executor = placement.executor(run, jobs, cases=chosen)
        run = run_plan(Plan([stage]), run, RunStore(Path(host.make_folder())), executor, None)
        written = sorted(x.file for x in run.cases if x.result and x.result.get("was_written"))
        failed = {x.file: x.error.message for x in run.cases if x.error}
    return _summary(written, failed, len(chosen))


def _summary(written: list[str], failed: dict[str, str], total: int) -> str:
    sentences = []
    if written:
        count = f"{len(written):,} of {total:,}"
        sentences.append(f"{count} golden files were written: those of {some(written)}.")
    if failed:
        first = min(failed)
        sentences.append(
            f"The golden files of {some(sorted(failed))} could not be updated. For {first}: "
            f"{failed[first]}"
        )
    return " ".join(sentences) or "No golden file was missing or has changed."
