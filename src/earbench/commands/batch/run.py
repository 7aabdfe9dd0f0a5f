"""`earbench batch`: run a FAI-PEP spec in mini-batches, on this machine or on devices."""

import logging
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from earbench.commands.batch.execution import CommandError
from earbench.commands.batch.figures.scores import measure_pass
from earbench.commands.batch.files import ModelCache, contents
from earbench.commands.batch.host_stages import Host
from earbench.commands.batch.journal import VERSION
from earbench.commands.batch.options import BatchOptions
from earbench.commands.batch.resuming.dependencies import Dependencies, target_has_changed
from earbench.commands.batch.resuming.working_folder import (
    INPUTS,
    folder_of,
    tidy,
    unfinished,
    working_folder,
)
from earbench.commands.batch.schedule import Failure, Pass, run_pass
from earbench.commands.batch.shared_files import scripts_in
from earbench.commands.batch.spec.model import Benchmark
from earbench.commands.batch.spec.placeholders import marks_in
from earbench.commands.batch.spec.platforms import choose_targets
from earbench.commands.batch.spec.reading import load_spec
from earbench.commands.shared.options import takes_options
from earbench.errors import ToolError, some
from earbench.runs import Run, RunStore
from earbench.runs.store import make_home
from earbench.support.cache import data_digest, file_digest
from earbench.support.secrets.masker import slow_digest
from earbench.targets.remote import RemoteTarget, open_target
from earbench.targets.target import LOCAL, Target

_log = logging.getLogger(__name__)


@takes_options(BatchOptions)
def run_batch(options: BatchOptions) -> Run:
    """Run every test of a spec, or of a list of specs, then save and return the run.

    >>> run_batch("spec.json", string_map={"repeat": 3}).status
    'passed'

    Raises:
        EarbenchError: The spec or one of its files is wrong. A batch that fails is recorded.
    """
    store, program = RunStore(), options.executable
    benchmarks, warnings = load_spec(options)
    addresses = choose_targets(options.targets, options.platforms)
    groups = [addresses] if options.shard else [[address] for address in addresses]
    make_home(store.home)
    cache = ModelCache(Path(options.model_cache or store.home / "models"))
    fixed = [cache.gather(benchmark) for benchmark in benchmarks]
    run = options.start_run(
        "batch",
        options.spec,
        targets=addresses,
        program=program,
        string_map=options.placeholders,
        host_programs=options.host_executables,
    )
    inputs = _contents(benchmarks, fixed, program)
    key = data_digest(VERSION, groups, options.seed, *inputs)
    run.environment[INPUTS] = key = slow_digest(key) if any(x.secrets for x in benchmarks) else key
    run.warnings += warnings
    if any(x.android_cpu_mask for x in benchmarks) and not all("adb:" in x for x in addresses):
        run.warnings.append("`platform_args.taskset` applies only to adb targets.")
    dependencies = Dependencies(benchmarks, fixed, program, key, store.home)
    run = _resumed(run, store, dependencies) if options.resume else run

    item_sets: set[str] = set()
    done, to_come = 0, len(groups) * sum(benchmark.repeat for benchmark in benchmarks)

    def advance(over: int, batches: int) -> None:
        if options.progress:
            options.progress(done + over, done + batches + to_come)

    with (
        closing(dependencies),
        store.writer(run) as writer,
        working_folder(run, store) as folder,
        closing(open_target(LOCAL)) as local,
    ):
        writer.drop_earlier()
        dependencies.begin(folder)
        for number, (benchmark, files) in enumerate(zip(benchmarks, fixed, strict=True)):
            time.sleep(benchmarks[number - 1].cooldown_s if number else 0)
            for place, group in enumerate(groups):
                device = "+".join(address.rpartition("://")[2] for address in group)
                own = folder / f"{number}-{place}"
                make_host = partial(
                    Host, benchmark, options, own, local, cache, files, device, dependencies
                )
                subject = {"suite": benchmark.identifier, "tool": benchmark.name}
                if not options.shard and addresses != [LOCAL]:
                    subject["target"] = group[0]
                state = Pass(benchmark, " + ".join(group), subject, make_host())
                to_come -= benchmark.repeat
                with ExitStack() as stack:
                    opened = [stack.enter_context(closing(open_target(x))) for x in group]
                    usable = _connect(opened, state, run) if state.missing() else opened
                    if state.missing() and (
                        other := _changed_target(usable, benchmark, options, own)
                    ):
                        shutil.rmtree(own)
                        state.host = make_host()
                        _changed_target(usable, benchmark, options, own)
                        state.warnings.append(f"A file on {other} has changed, so all batches ran.")
                    if usable:
                        run_pass(state, usable, options, advance)
                item_sets |= measure_pass(state, run)
                done += state.host.batch_count
        if item_sets:
            # By this, `compare` warns that two runs had other items.
            run.settings["data"] = sorted(item_sets)
        if changed := dependencies.changed:
            run.warnings.append(
                f"{some(changed)} changed during the run, so the results may come from two "
                "versions. The run cannot be resumed."
            )
        writer.add(list(enumerate(run.cases)))
        run.conclude()
    tidy(run, store)
    return run


def _connect(targets: list[Target], state: Pass, run: Run) -> list[Target]:
    """Return the targets that answer. Describe them, and remove what was left when one was lost."""
    usable, errors = [], []
    for target in targets:
        try:
            if isinstance(target, RemoteTarget):
                machines = run.environment.setdefault("targets", {})
                machines[target.name] = target.start_run(machines.get(target.name))
            usable.append(target)
        except ToolError as error:
            errors.append(error)
    if usable:
        state.warnings += [f"{error} The other targets took over its batches." for error in errors]
    else:
        state.failures.append(Failure("connecting", None, CommandError.of(errors[0])))
    return usable


def _changed_target(
    targets: list[Target], benchmark: Benchmark, options: BatchOptions, folder: Path
) -> str | None:
    """Name a device whose own programs are not those that the batches in `folder` ran with."""
    devices = [target for target in targets if isinstance(target, RemoteTarget)]
    changed = [
        x.name for x in devices if target_has_changed(x, benchmark, options.executable, folder)
    ]
    return changed[0] if changed else None


def _contents(
    benchmarks: list[Benchmark], fixed: list[dict[str, Path]], program: str | None
) -> Iterator[Any]:
    """Yield all that the results depend on, as far as it is known before running."""
    files = {program or ""}
    for benchmark, own in zip(benchmarks, fixed, strict=True):
        # A time-out is raised in order to go on.
        yield asdict(
            replace(benchmark, spec=Path(), timeout_s=None, cooldown_s=0),
            dict_factory=_without_where,
        )
        commands = [x.words for x in benchmark.host_commands if not x.step]
        files |= {x for words in (*commands, *benchmark.commands) for x in scripts_in(words)}
        files |= {str(file) for path in own.values() for _, file in contents("", path)}
    for name in sorted(files):
        is_file = not marks_in(name) and os.path.isfile(name)  # noqa: PTH113
        yield file_digest(Path(name)) if is_file else name


def _without_where(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """Where a spec states something depends on how its path was typed."""
    return {name: value for name, value in fields if name != "where"}


def _resumed(run: Run, store: RunStore, dependencies: Dependencies) -> Run:
    earlier = unfinished(run, store)
    alike = [x for x in earlier if x.environment.get(INPUTS) == run.environment[INPUTS]]
    if alike := [x for x in alike if dependencies.hold_for(folder_of(x.id, store))]:
        last = alike[-1]
        run.environment |= {key: x for key, x in last.environment.items() if key == "targets"}
        return replace(run, id=last.id, started=last.started, name=last.name)
    if earlier:
        # Said at once, while the user can still stop and put it right.
        _log.warning("Run %s cannot be resumed, since something has changed.", earlier[-1].id)
        run.warnings.append(
            f"The spec, its data, files or programs, the targets or the seed have changed since "
            f"run {earlier[-1].id}. It was not resumed, so all batches ran."
        )
    else:
        run.warnings.append("There is no unfinished run of this spec to resume, so all of it ran.")
    return run
