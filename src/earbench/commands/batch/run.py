"""`earbench batch`: run a FAI-PEP spec in mini-batches, on this machine or on devices."""

import logging
import math
import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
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
from earbench.commands.batch.spec.model import Benchmark, Options
from earbench.commands.batch.spec.placeholders import marks_in
from earbench.commands.batch.spec.platforms import choose_targets
from earbench.commands.batch.spec.reading import Given, load_spec
from earbench.errors import EarbenchError, ToolError, some
from earbench.runs import Run, RunStore, new_run
from earbench.runs.store import make_home
from earbench.support.cache import data_digest, file_digest
from earbench.support.secrets.masker import slow_digest
from earbench.targets.remote import RemoteTarget, open_target
from earbench.targets.target import LOCAL, Target

_log = logging.getLogger(__name__)

_PathLike = str | os.PathLike[str]
_Value = str | int | float


def run_batch(
    spec: _PathLike,
    *,
    targets: Sequence[str] = (),
    shard: bool = False,
    platforms: str | None = None,
    string_map: Mapping[str, _Value | list[_Value]] | None = None,
    program: _PathLike | None = None,
    host_programs: Mapping[str, _PathLike] | None = None,
    model_cache: _PathLike | None = None,
    root_model_dir: _PathLike | None = None,
    timeout_s: float = 300,
    batch_mb: float | None = None,
    overlap: bool | None = None,
    resume: bool = False,
    seed: int = 0,
    command: Sequence[str] = (),
    progress: Callable[[int, int], None] | None = None,
) -> Run:
    """Run every test of a spec, or of a list of specs, then save and return the run.

    Args:
        spec: FAI-PEP's JSON. It runs programs, like a Makefile.
        targets: Each is `local`, `ssh://HOST` or `adb://SERIAL`, and runs every batch.
        shard: Split the batches among the targets instead, and pool the results.
        platforms: Without `targets`, "android" means every adb device, and "host" this machine.
        string_map: Values for placeholders, which replace the spec's fields of the same name.
        program: What `{program}` is: a file to send, or a program that the target has.
        host_programs: Programs on this machine, by the name of their placeholder.
        model_cache: Where downloads are kept. The default is `models`, beside the runs.
        root_model_dir: The folder of locations that start with `//`.
        timeout_s: The limit of each command. The spec's `timeout` overrides it on the target.
        batch_mb: The most that a target may hold. The default is half of its free space.
        overlap: Prepare the next batch while one runs. By default that is done only if every step
            of a batch is built in. True says that the spec's own programs share no files.
        resume: Go on with the last unfinished run of this spec, if nothing has changed.
        seed: Seeds the shuffle of the built-in list.
        command: The command line that repeats the run, for the record.
        progress: Called with the number of finished batches, and of all.

    Raises:
        EarbenchError: The spec or one of its files is wrong. A batch that fails is recorded.
    """
    for flag, limit in (("--timeout", timeout_s), ("--batch-mb", batch_mb)):
        if limit is not None and not 0 < limit < math.inf:
            raise EarbenchError(f"{flag} must be a number above 0.")
    store = RunStore()
    given = Given(
        string_map={
            k: os.fspath(v) if isinstance(v, Path) else v for k, v in (string_map or {}).items()
        },
        program=_find_program(program, "--program", on_host=False) if program else None,
        host_programs={
            name: _find_program(path, f"--host-program {name}", on_host=True)
            for name, path in (host_programs or {}).items()
        },
        root_model_dir=Path(root_model_dir) if root_model_dir else None,
    )
    benchmarks, warnings = load_spec(Path(spec), given)
    addresses = choose_targets(targets, platforms)
    groups = [addresses] if shard else [[address] for address in addresses]
    make_home(store.home)
    cache = ModelCache(Path(model_cache) if model_cache else store.home / "models")
    fixed = [cache.gather(benchmark) for benchmark in benchmarks]
    options = Options(given.program, timeout_s, batch_mb, overlap, seed)

    settings = asdict(options) | {"targets": addresses, "shard": shard}
    settings |= {"string_map": given.string_map, "host_programs": given.host_programs}
    words = command or ["earbench", "batch", os.fspath(spec)]
    run = new_run("batch", str(Path(spec).resolve()), settings, words)
    inputs = _contents(benchmarks, fixed, given.program)
    run.environment[INPUTS] = data_digest(VERSION, groups, seed, *inputs)
    if any(benchmark.secrets for benchmark in benchmarks):
        run.environment[INPUTS] = slow_digest(run.environment[INPUTS])
    run.warnings += warnings
    if any(x.android_cpu_mask for x in benchmarks) and not all("adb:" in x for x in addresses):
        run.warnings.append("`platform_args.taskset` applies only to adb targets.")
    key = run.environment[INPUTS]
    dependencies = Dependencies(benchmarks, fixed, given.program, key, store.home)
    run = _resumed(run, store, dependencies) if resume else run

    done, to_come = 0, len(groups) * sum(benchmark.repeat for benchmark in benchmarks)

    def advance(over: int, batches: int) -> None:
        if progress:
            progress(done + over, done + batches + to_come)

    with (
        closing(dependencies),
        store.writer(run) as writer,
        working_folder(run, store) as folder,
        closing(open_target(LOCAL)) as local,
    ):
        writer.keep_only(set())
        dependencies.begin(folder)
        for number, (benchmark, files) in enumerate(zip(benchmarks, fixed, strict=True)):
            time.sleep(benchmarks[number - 1].cooldown_s if number else 0)
            for place, group in enumerate(groups):
                device = "+".join(address.rpartition("://")[2] for address in group)
                own = folder / f"{number}-{place}"
                make_host = partial(
                    Host, benchmark, options, own, local, cache, files, device, dependencies
                )
                state = Pass(benchmark, " + ".join(group), make_host())
                to_come -= benchmark.repeat
                with ExitStack() as stack:
                    opened = [stack.enter_context(closing(open_target(x))) for x in group]
                    usable = _meet(opened, state, run) if state.missing() else opened
                    if state.missing() and (
                        other := _changed_target(usable, benchmark, options, own)
                    ):
                        shutil.rmtree(own)
                        state.host = make_host()
                        _changed_target(usable, benchmark, options, own)
                        state.warnings.append(f"A file on {other} has changed, so all batches ran.")
                    if usable:
                        run_pass(state, usable, options, advance)
                measure_pass(state, run)
                done += state.host.batch_count
        if changed := dependencies.changed:
            run.warnings.append(
                f"{some(changed)} changed during the run, so the results may come from two "
                "versions. The run cannot be resumed."
            )
        writer.add(list(enumerate(run.cases)))
        run.conclude()
    tidy(run, store)
    return run


def _meet(targets: list[Target], state: Pass, run: Run) -> list[Target]:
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
    targets: list[Target], benchmark: Benchmark, options: Options, folder: Path
) -> str | None:
    """Name a device whose own programs are not those that the batches in `folder` ran with."""
    devices = [target for target in targets if isinstance(target, RemoteTarget)]
    changed = [x.name for x in devices if target_has_changed(x, benchmark, options.program, folder)]
    return changed[0] if changed else None


def _find_program(path: _PathLike, flag: str, *, on_host: bool) -> str:
    text = os.path.expanduser(path)  # noqa: PTH111
    if Path(text).is_file():
        if not os.access(text, os.X_OK):
            raise EarbenchError(f"{flag}: {text} is not executable. Try: chmod +x {text}")
        return str(Path(text).absolute())
    if "/" in text or (on_host and not shutil.which(text)):
        raise EarbenchError(f"{flag}: there is no program {text}.")
    return text


def _contents(
    benchmarks: list[Benchmark], fixed: list[dict[str, Path]], program: str | None
) -> Iterator[Any]:
    """Yield all that the results depend on, as far as it is known before running."""
    files = {program or ""}
    for benchmark, own in zip(benchmarks, fixed, strict=True):
        # A time-out is raised in order to go on.
        yield asdict(
            replace(benchmark, spec=Path(), timeout_s=None, cooldown_s=0), dict_factory=_unplaced
        )
        stages = benchmark.set_up, benchmark.prepare, benchmark.judge, benchmark.conclude
        commands = [x.words for stage in stages for x in stage if not x.step]
        files |= {x for words in (*commands, *benchmark.commands) for x in scripts_in(words)}
        files |= {str(file) for path in own.values() for _, file in contents("", path)}
    for name in sorted(files):
        is_file = not marks_in(name) and os.path.isfile(name)  # noqa: PTH113
        yield file_digest(Path(name)) if is_file else name


def _unplaced(fields: list[tuple[str, Any]]) -> dict[str, Any]:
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
