"""The host's part of a pass. Each stage happens whole and is journalled, or is taken back."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from earbench.commands.batch.execution import CommandError, run_command
from earbench.commands.batch.files import ModelCache, contents
from earbench.commands.batch.journal import CONCLUDE, JUDGE, PREPARE, SET_UP, Journal, Notes
from earbench.commands.batch.options import BatchOptions
from earbench.commands.batch.resuming.dependencies import Dependencies, numbered_texts
from earbench.commands.batch.resuming.undo import Undo
from earbench.commands.batch.shared_files import Sharing
from earbench.commands.batch.spec.model import Benchmark, Command, File
from earbench.commands.batch.spec.placeholders import (
    DEVICEHASH,
    HOSTDIR,
    INDEX,
    PROGRAM,
    TEMPDIR,
    fill,
)
from earbench.commands.batch.staging import Freshness, set_aside
from earbench.commands.batch.steps import catalogue as steps
from earbench.commands.batch.steps.classification import compare_scores, pool_results, read_labels
from earbench.commands.batch.steps.destinations import StepFiles
from earbench.commands.batch.steps.items import cut_items, list_items
from earbench.errors import EarbenchError, ToolError
from earbench.targets.target import Target


class Host:
    """Runs the stages of one pass here, in a folder that outlives an interruption."""

    def __init__(
        self,
        benchmark: Benchmark,
        options: BatchOptions,
        folder: Path,
        local: Target,
        cache: ModelCache,
        fixed: Mapping[str, Path],
        device: str,
        dependencies: Dependencies,
    ) -> None:
        self._benchmark, self._options, self._folder = benchmark, options, folder
        self._local, self._cache, self._fixed = local, cache, fixed
        self._dependencies = dependencies
        preparing = [word for command in benchmark.prepare for word in command.words]
        preparing += [file.location for file in benchmark.inputs]
        preparing += [word for words in benchmark.commands for word in words]
        judging = [word for command in benchmark.judge for word in command.words]
        self._numbered = {PREPARE: numbered_texts(preparing), JUDGE: numbered_texts(judging)}
        self._cwd = str(Path.cwd())
        self._constants = {key: str(path) for key, path in fixed.items()}
        self._constants |= {DEVICEHASH: device, PROGRAM: options.executable or ""}
        for name, part in ((HOSTDIR, "host"), (TEMPDIR, "temp")):
            (folder / part).mkdir(parents=True, exist_ok=True)
            self._constants[name] = str(folder / part)
        self.journal, self._undo = Journal(folder / "journal"), Undo(folder)
        self._sharing, self._freshness = Sharing(benchmark), Freshness()
        self.warnings: list[str] = []
        self._take_back()
        prepared = self.journal.batches(PREPARE).values()
        # The file that the steps are seen to share, if there is one.
        self.shared = self._sharing.named() or next(
            (x.sharing for x in prepared if x.sharing), None
        )
        self._is_watched = bool(prepared)
        self._cut_into = next((notes.cut_into for notes in prepared), None)

    @property
    def why_in_turn(self) -> str | None:
        """Why each batch must be judged before the next one is prepared, if it must."""
        stages = self._benchmark.prepare, self._benchmark.judge
        if self.shared or self._options.overlap or not any(map(_has_scripts, stages)):
            return self.shared
        return "a step runs a program that may share files between batches. If not, add --overlap"

    @property
    def may_run_ahead(self) -> bool:
        """Whether a batch may be prepared while every target is busy."""
        return self._options.overlap is not False

    @property
    def can_pass_over(self) -> bool:
        """Whether later batches are sound after one has failed, and it is when it is resumed."""
        stages = self._benchmark.prepare, self._benchmark.judge
        may_share = all(map(_has_scripts, stages)) and not self._options.overlap
        return not (self.shared or may_share or self._sharing.needs_order)

    def values(self, index: int) -> dict[str, str]:
        """Return the late placeholders of a batch, as the host's commands see them."""
        values = self._constants | {INDEX: str(index)}
        for file in (*self._benchmark.files, *self._benchmark.inputs):
            values.setdefault(file.key, fill(file.location, values))
        pulled = self.outputs(index)
        return values | {
            x.key: f"{pulled}/{fill(x.location, values)}" for x in self._benchmark.outputs
        }

    def outputs(self, index: int) -> Path:
        """Return the folder that a batch's outputs are pulled into."""
        return self._folder / f"outputs-{index}"

    def set_up(self) -> dict[str, Path]:
        """Run the model's `preprocess`, and return the model's files."""
        if (SET_UP, 0) not in self.journal.done:
            with self._stage(SET_UP, 0, self._all_scratch(), Notes()) as notes:
                self._run(self._benchmark.set_up, self.values(0), notes)
                # A script may have listed items that lie in a folder that no command names.
                if _has_scripts(self._benchmark.set_up):
                    self._dependencies.read_lists(Path(self._constants[HOSTDIR]).iterdir())
        return {file.key: self._locate(file, self.values(0)) for file in self._benchmark.files}

    def prepare(self, index: int) -> dict[str, Path]:
        """Run the test's `preprocess`, and return the files to push."""
        values, staged = self.values(index), self._staged(index)
        if (PREPARE, index) not in self.journal.done:
            watched = [self._cwd, str(self._benchmark.spec.parent.resolve())]
            before = None if self._is_watched else self._sharing.watch(watched, values)
            roots = self._scratch(self._benchmark.prepare, values, judging=False)
            with self._stage(PREPARE, index, roots, Notes()) as notes:
                remade = filter(self._is_remade, self._benchmark.inputs)
                self._freshness.begin(values[file.key] for file in remade)
                self._run(self._benchmark.prepare, values, notes)
                if stale := self._freshness.stale():
                    raise ToolError(
                        f"preprocess did not write {Path(stale[0]).name} anew, so this batch would "
                        "be given the input of the one before it. If all batches share that "
                        "input, make it in the model's `preprocess`."
                    )
                self._cut_into = notes.cut_into
                if before is not None:
                    after = self._sharing.watch(watched, values)
                    notes.sharing = self._sharing.unnamed(before, after, values)
                    self.shared, self._is_watched = self.shared or notes.sharing, True
                self._stage_inputs(values, staged)
        inputs: dict[str, Path] = {}
        for file in self._benchmark.inputs:
            name = fill(file.filename, values)
            is_staged = self._is_remade(file)
            inputs.update(
                contents(name, staged / name if is_staged else self._locate(file, values))
            )
        return inputs

    def judge(self, index: int, notes: Notes) -> None:
        """Run the test's `postprocess`, after which the batch is whole."""
        values = self.values(index)
        values[DEVICEHASH] = notes.spent["target"].rpartition("://")[2]
        roots = self._scratch(self._benchmark.judge, values, judging=True)
        with self._stage(JUDGE, index, roots, notes):
            self._run(self._benchmark.judge, values, notes)
            self._dependencies.batch_ended()
        _delete(self._staged(index))
        # The model's `postprocess` may name the outputs of the last batch.
        if not any("output_files." in word for x in self._benchmark.conclude for word in x.words):
            _delete(self.outputs(index))

    def conclude(self) -> None:
        """Run the model's `postprocess`."""
        if (CONCLUDE, 0) not in self.journal.done:
            with self._stage(CONCLUDE, 0, self._all_scratch(), Notes()) as notes:
                last = max(self.journal.batches(JUDGE), default=0)
                self._run(self._benchmark.conclude, self.values(last), notes)

    @property
    def batch_count(self) -> int:
        """The model's `repeat`, or fewer if `cut` has no items for the last batches."""
        return self._cut_into or self._benchmark.repeat

    def items_due(self, index: int) -> dict[str, int] | None:
        """Count, by model, the items that a batch should have been judged on, if its labels say."""
        values = self.values(index)
        labels = {}
        for command in (x for x in self._benchmark.judge if x.step == "compare"):
            try:
                options = steps.parse("compare", [fill(word, values) for word in command.words])
                # Labels that are neither this batch's own nor fixed may be an earlier batch's.
                if self._benchmark.prepare and (PREPARE, index) not in self.journal.done:
                    return None
                name = options.name or self._benchmark.name
                labels[name, options.scores, options.labels] = len(read_labels(options.labels)[0])
            except (EarbenchError, OSError):
                return None
        return {name: sum(n for key, n in labels.items() if key[0] == name) for name, *_ in labels}

    @contextmanager
    def _stage(self, stage: str, index: int, roots: list[str], notes: Notes) -> Iterator[Notes]:
        self._undo.begin(stage, index, roots)
        try:
            with self._following(stage, index):
                yield notes
            self.journal.add(stage, index, notes)
        except (EarbenchError, OSError) as error:
            self.warnings += notes.warnings
            self._take_back()
            raise CommandError.of(error) from error
        self._undo.end()

    def _following(self, stage: str, index: int) -> AbstractContextManager[None]:
        """Record the files that a stage reads, before the stage counts as done."""
        if stage in self._numbered:
            return self._dependencies.batch_stage(self._numbered[stage], index)
        commands = self._benchmark.set_up if stage == SET_UP else self._benchmark.conclude
        return self._dependencies.model_stage(commands)

    def _take_back(self) -> None:
        lost = self._undo.take_back(self.journal.done.__contains__)
        inputs = tuple(self.values(0)[file.key] for file in self._benchmark.inputs)
        if lost := [path for path in lost if not path.startswith(inputs)]:
            self.warnings.append(
                f"An unfinished stage had rewritten {lost[0]}, which could not be put back before "
                "the stage ran again. If that file gathers results, start anew."
            )

    def _all_scratch(self) -> list[str]:
        return [self._constants[HOSTDIR], self._constants[TEMPDIR]]

    def _scratch(
        self, commands: Sequence[Command], values: Mapping[str, str], *, judging: bool
    ) -> list[str]:
        # A built-in step does the same however often it runs.
        if all(command.step for command in commands):
            return []
        return self._sharing.scratch_paths(judging=judging, values=values)

    def _run(self, commands: Sequence[Command], values: Mapping[str, str], notes: Notes) -> None:
        for command in commands:
            words = [fill(word, values) for word in command.words]
            if not command.step:
                run_command(self._local, words, self._cwd, self._options.timeout_s, notes.observed)
                continue
            try:
                self._run_step(command.step, words, int(values[INDEX]), notes)
            except (EarbenchError, OSError) as error:
                raise CommandError.of(error, [steps.PREFIX + command.step, *words]) from error

    def _run_step(self, step: str, words: list[str], index: int, notes: Notes) -> None:
        options, repeat = steps.parse(step, words), self._benchmark.repeat
        files = StepFiles.of(options, [Path(folder) for folder in self._all_scratch()])
        if step == "list":
            list_items(options, self._options.seed, files, notes)
        elif step == "cut":
            self._dependencies.read_list(options.labels)
            cut_items(options, index, repeat, files, notes)
        elif step == "compare":
            compare_scores(options, self._benchmark.name, files, notes)
        else:
            pool_results(options, self.batch_count, repeat, files, notes)

    def _locate(self, file: File, values: Mapping[str, str]) -> Path:
        names = fill(file.location, values), fill(file.filename, values)
        return self._fixed.get(file.key) or self._cache.locate(file, *names, self._benchmark)

    def _is_remade(self, file: File) -> bool:
        """Whether a later preparation could overwrite an input that is still needed."""
        return bool(self._benchmark.prepare) and not file.is_url and file.key not in self._fixed

    def _staged(self, index: int) -> Path:
        return self._folder / f"inputs-{index}"

    def _stage_inputs(self, values: Mapping[str, str], staged: Path) -> None:
        _delete(staged)
        is_built_in = all(command.step for command in self._benchmark.prepare)
        for file in filter(self._is_remade, self._benchmark.inputs):
            if not file.md5 and not Path(values[file.key]).exists():
                raise ToolError(f"preprocess did not write {values[file.key]}, for {file.key}.")
            # The links that `cut` makes lead to the data set, which no built-in step changes.
            name, source = fill(file.filename, values), self._locate(file, values)
            set_aside(source, name, staged, keep_links=is_built_in)


def _has_scripts(commands: Sequence[Command]) -> bool:
    return any(not command.step for command in commands)


def _delete(folder: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)
