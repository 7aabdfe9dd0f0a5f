"""From a tool's output to a case's record. The case's task does the judging."""

from collections.abc import Sequence
from dataclasses import replace

from earbench.errors import EarbenchError, ToolError
from earbench.runner.case import Case
from earbench.runner.recordings import Prepared
from earbench.runs import CaseRecord, Check, Problem
from earbench.runs.record import CaseStatus
from earbench.tasks.task import Heard
from earbench.tools.tool import Output


def judge_case(case: Case, audio: Prepared, output: Output) -> CaseRecord:
    """Judge an output. After an error, the task judges the case as having no result."""
    task, error = case.task, output.error
    duration = case.excerpt[1] - case.excerpt[0] if case.excerpt else audio.facts.duration
    heard = Heard(case.file, duration)
    try:
        verdict = task.judge(None if error else output.result, case.truth, heard)
    except EarbenchError as cause:
        error = Problem("tool" if isinstance(cause, ToolError) else "input", str(cause))
        verdict = task.judge(None, case.truth, heard)
    judged = task.record_fields(output.result, case.truth) | vars(verdict)
    judged["checks"] = list(verdict.checks)
    judged["warnings"] = list(dict.fromkeys([*audio.warnings, *output.warnings, *verdict.warnings]))
    made = judged.get("made")
    return CaseRecord(
        id=case.id,
        suite=case.suite,
        test=case.test,
        file=case.file,
        tool=case.tool.name,
        task=task.name,
        status="error" if error else _status(case, verdict.checks),
        audio=replace(audio.facts, duration=made.duration) if made else audio.facts,
        condition=case.condition,
        condition_folder=case.condition_folder,
        excerpt=case.excerpt and list(case.excerpt),
        target=case.target,
        step=case.step,
        repeat=case.repeat,
        seed=case.seed,
        inputs=case.inputs,
        error=error,
        command=output.command,
        tool_version=output.version,
        timing=output.timing,
        leaks=output.leaks,
        **judged,
    )


def _status(case: Case, checks: Sequence[Check]) -> CaseStatus:
    failed = [check for check in checks if not check.passed]
    if not failed:
        return "passed"
    if case.change or case.fails_on == "nothing":
        return "scored"
    if case.fails_on == "written checks" and all(check.kind == "truth" for check in failed):
        return "scored"
    return "failed"
