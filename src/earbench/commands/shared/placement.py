"""Where a run's cases go: here, on devices, or on a cluster."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from earbench.core.measurements import Where
from earbench.errors import EarbenchError
from earbench.runner import Case, Executor, LazyCases, LocalExecutor
from earbench.runs import Cases, Run
from earbench.support.cache import Cache
from earbench.targets.addresses import parse_address
from earbench.targets.target import LOCAL
from earbench.tools.tool import Tool


@dataclass(frozen=True, kw_only=True)
class Placement:
    """The options that say where cases run. A command's options inherit them.

    Attributes:
        targets: Where programs run: "local", "ssh://HOST" or "adb://SERIAL". Each runs it all.
        shard: Split the work among the targets instead.
        batch_mb: The most that a device holds at once. The default is half of its free space.
    """

    targets: Sequence[str] = ()
    shard: bool = False
    batch_mb: float | None = None
    # A command that can use a cluster declares this again, as an argument.
    cluster: str | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        """Check the options, and give each address its one spelling."""
        addresses = [self.targets] if isinstance(self.targets, str) else self.targets or [LOCAL]
        names = tuple(dict.fromkeys(str(parse_address(text)) for text in addresses))
        if self.batch_mb is not None and not 0 < self.batch_mb < math.inf:
            raise EarbenchError("--batch-mb must be above 0.")
        if self.cluster is not None and names != (LOCAL,):
            raise EarbenchError("--cluster runs tools on its own workers. Leave out --target.")
        # The class is frozen, so the fields cannot be assigned.
        vars(self).update(targets=names, shard=self.shard and len(names) > 1)

    def subject(self, tool: str, target: str) -> dict[str, str]:
        """Return the `where` of a tool's figures. Pooled and local runs name no target."""
        if self.shard or self.targets == (LOCAL,):
            return {"tool": tool}
        return {"tool": tool, "target": target}

    def by_subject(self, records: Cases, order: Sequence[str] = ()) -> list[tuple[Where, Cases]]:
        """Group cases by tool, and by target if those are compared. `order` may list the tools."""
        keys = list(self.subject("", ""))
        groups = list(records.grouped(*keys).items())
        if order:
            groups.sort(key=lambda group: order.index(group[0][0]))
        return [(dict(zip(keys, names, strict=True)), cases) for names, cases in groups]

    def require_fit(self, tools: Iterable[Tool]) -> None:
        """Refuse to run a Python or built-in tool on a device, which may have no Python."""
        remote = [name for name in self.targets if name != LOCAL]
        for tool in tools:
            if remote and not (tool.traits.is_program or tool.traits.is_saved):
                raise EarbenchError(
                    f"{tool.name} is a Python or built-in tool, and only programs can run on "
                    f"{remote[0]}. Choose programs with --tool, or leave out --target."
                )

    def spread(self, cases: Iterable[Case]) -> Iterable[Case]:
        """Give the cases their targets. All of a recording's tools and conditions share a shard."""
        if self.targets == (LOCAL,):
            return cases
        self.require_fit(dict.fromkeys(case.tool for case in cases))
        if not self.shard:
            return LazyCases(lambda: (_on(x, case) for case in cases for x in self.targets))
        sounds = dict.fromkeys((case.path, case.excerpt) for case in cases)
        shards = {sound: self.targets[at % len(self.targets)] for at, sound in enumerate(sounds)}
        return LazyCases(lambda: (_on(shards[x.path, x.excerpt], x) for x in cases))

    def executor(
        self,
        run: Run,
        jobs: int | None,
        *,
        cache: Cache | None = None,
        measure_memory: bool = False,
        cases: Iterable[Case] = (),
    ) -> Executor:
        """Connect to the targets or the cluster, and note in the run what they are.

        A cluster's workers must be able to read the files of `cases`.
        """
        if self.cluster is not None:
            from earbench.runner.cluster import ClusterExecutor

            cluster = ClusterExecutor(
                self.cluster, jobs, cache=cache, measure_memory=measure_memory, cases=cases
            )
            run.environment["workers"] = cluster.hardware
            if len({(x["processor"], x["machine"]) for x in cluster.hardware}) > 1:
                run.warnings.append(
                    "The workers are unlike machines, so pooled times describe none of them."
                )
            return cluster
        if self.targets == (LOCAL,):
            return LocalExecutor(jobs, cache=cache, measure_memory=measure_memory)
        from earbench.runner.devices import DeviceExecutor

        executor = DeviceExecutor(
            self.targets,
            jobs,
            batch_mb=self.batch_mb,
            is_sharded=self.shard,
            cache=cache,
            measure_memory=measure_memory,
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


def name_of(subject: Where) -> str:
    """Name a tool in a sentence, with its target if the subject has one."""
    return " on ".join(str(subject[key]) for key in ("tool", "target") if key in subject)


def _on(target: str, case: Case) -> Case:
    return case if target == case.target else replace(case, target=target)
