"""Where a run's cases go: here, on devices, or on a cluster."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from earbench.core.measurements import Where
from earbench.errors import EarbenchError
from earbench.runner import Case, Executor, LocalExecutor
from earbench.runs import CaseRecord, Run
from earbench.support.cache import Cache
from earbench.targets import LOCAL, parse_address
from earbench.tools.tool import Tool

_PORTABLE_KINDS = ("program", "results")


@dataclass(frozen=True)
class Placement:
    """Each target runs every case or, with `shard`, its share of the recordings."""

    targets: tuple[str, ...] = (LOCAL,)
    shard: bool = False
    batch_mb: float | None = None
    cluster: str | None = None

    @classmethod
    def of(
        cls, targets: Sequence[str], shard: bool, batch_mb: float | None, cluster: str | None = None
    ) -> Self:
        """Check the options, and give each address its one spelling."""
        addresses = [targets] if isinstance(targets, str) else targets or [LOCAL]
        names = tuple(dict.fromkeys(str(parse_address(text)) for text in addresses))
        if batch_mb is not None and not 0 < batch_mb < math.inf:
            raise EarbenchError("--batch-mb must be above 0.")
        if cluster is not None and names != (LOCAL,):
            raise EarbenchError("--cluster runs tools on its own workers. Leave out --target.")
        return cls(names, shard and len(names) > 1, batch_mb, cluster)

    @property
    def settings(self) -> dict[str, Any]:
        """What a run records of this."""
        return vars(self) | {"targets": list(self.targets)}

    def require_fit(self, tools: Iterable[Tool]) -> None:
        """Refuse a tool that lives in Python on a device, which need not have Python."""
        remote = [name for name in self.targets if name != LOCAL]
        for tool in tools if remote else ():
            if tool.definition()["kind"] not in _PORTABLE_KINDS:
                raise EarbenchError(
                    f"{tool.name} is a Python or built-in tool, and only programs can run on "
                    f"{remote[0]}. Choose programs with --tool, or leave out --target."
                )

    def spread(self, cases: Sequence[Case]) -> list[Case]:
        """Give the cases their targets. All of a recording's tools and conditions share a shard."""
        self.require_fit(dict.fromkeys(case.tool for case in cases))
        if not self.shard:
            return [_on(target, case) for case in cases for target in self.targets]
        sounds = dict.fromkeys((case.path, case.excerpt) for case in cases)
        dealt = {sound: self.targets[at % len(self.targets)] for at, sound in enumerate(sounds)}
        return [_on(dealt[case.path, case.excerpt], case) for case in cases]

    def executor(
        self,
        run: Run,
        jobs: int | None,
        *,
        cache: Cache | None = None,
        weigh: bool = False,
        cases: Iterable[Case] = (),
    ) -> Executor:
        """Connect to the targets or the cluster, and note in the run what they are.

        A cluster must see what `cases` need.
        """
        if self.cluster is not None:
            from earbench.runner.cluster import ClusterExecutor

            cluster = ClusterExecutor(self.cluster, jobs, cache=cache, weigh=weigh)
            cluster.require_access(cases)
            run.environment["workers"] = cluster.hardware
            if len({(x["processor"], x["machine"]) for x in cluster.hardware}) > 1:
                run.warnings.append(
                    "The workers are unlike machines, so pooled times describe none of them."
                )
            return cluster
        if self.targets == (LOCAL,):
            return LocalExecutor(jobs, cache=cache, weigh=weigh)
        from earbench.runner.devices import DeviceExecutor

        executor = DeviceExecutor(
            self.targets,
            jobs,
            batch_mb=self.batch_mb,
            is_sharded=self.shard,
            cache=cache,
            weigh=weigh,
            earlier=run.environment.get("targets"),
        )
        run.environment["targets"] = executor.machines
        machines = [executor.machines.get(name, run.environment) for name in self.targets]
        if self.shard and len({(x["processor"], x["machine"], x["cores"]) for x in machines}) > 1:
            run.warnings.append(
                "The targets are unlike machines, so pooled times describe none of them. "
                "To compare them, leave out --shard."
            )
        return executor


def by_entrant(run: Run, records: Iterable[CaseRecord]) -> list[tuple[Where, list[CaseRecord]]]:
    """Group cases by what is measured on its own: a tool, on each target if those are compared."""
    groups: dict[tuple[tuple[str, str], ...], list[CaseRecord]] = defaultdict(list)
    for record in records:
        groups[tuple(run.entrant(record.tool, record.target).items())].append(record)
    return [(dict(key), cases) for key, cases in groups.items()]


def name_of(entrant: Where) -> str:
    """Name a tool in a sentence, with its target if that is said."""
    return " on ".join(str(entrant[key]) for key in ("tool", "target") if key in entrant)


def _on(target: str, case: Case) -> Case:
    return case if target == case.target else replace(case, target=target)
