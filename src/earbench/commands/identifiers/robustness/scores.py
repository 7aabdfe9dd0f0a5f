"""The measurements of `robustness`: rates for each tool, condition and length, and their sweeps."""

from collections.abc import Iterator
from dataclasses import dataclass

from earbench.commands.identifiers.music import Track
from earbench.commands.identifiers.planning import MusicOptions
from earbench.commands.shared.costs import SPEED, realtime_factor
from earbench.commands.shared.reuse import warn_of_lost
from earbench.commands.shared.sweeps import condition_where, measure_length_sweep, measure_sweeps
from earbench.conditions import Condition
from earbench.core.details.summary import declare
from earbench.core.measurements import QUERY_SECONDS, Detail, Measurement, Where
from earbench.runs import Cases, Run
from earbench.tasks.identification.queries import TPR, Queries


@dataclass(frozen=True)
class Rates:
    """What was asked of the tools. `changes` begins with clean, and `lengths` with the longest."""

    options: MusicOptions
    tool_names: list[str]
    changes: list[Condition]
    lengths: list[float]
    families: list[list[Track]]
    stored_tracks: int

    def measure(self, run: Run, records: Cases) -> None:
        """Add the figures of all queries to the run."""
        groups = {x.name: min(y.name for y in each) for each in self.families for x in each}
        task = Queries(groups=groups)
        for subject, own in self.options.by_subject(records, self.tool_names):
            rates: list[dict[float, Measurement]] = [{} for _ in self.changes]
            for change, by_length in zip(self.changes, rates, strict=True):
                for seconds, cases in self._by_length(own.where(condition=change.text)).items():
                    where = {**subject, **condition_where(change), **self._length_where(seconds)}
                    by_length[seconds] = self._add_row(run, task, cases, where)
            run.add(self._sweeps(subject, rates))
        warn_of_lost(run)

    def _add_row(self, run: Run, task: Queries, cases: Cases, where: Where) -> Measurement:
        """Add the figures of one tool, condition and length, and return their TPR."""
        found = task.summarise(cases, where, self.options.seed).items
        measured = {x.metric: x for x in found if isinstance(x, Measurement)}
        length = f" of {self.lengths[0]:g} s" if len(self.lengths) == 1 else ""
        note = (
            f"Queries{length} in each row: {measured['positives'].value:,} of stored tracks and "
            f"{measured['negatives'].value:,} of others. Stored tracks: {self.stored_tracks:,}."
        )
        run.add([*found, SPEED.measured(realtime_factor(cases), where)])
        run.details.append(declare([SPEED], where, columns=[], notes=[note]))
        return measured[TPR.name]

    def _sweeps(
        self, subject: Where, rates: list[dict[float, Measurement]]
    ) -> Iterator[Measurement | Detail]:
        """Follow each condition over the lengths, and each sweep of strengths at each length."""
        by_change = list(zip(self.changes, rates, strict=True))
        if len(self.lengths) > 1:
            clean = rates[0][self.lengths[0]].value
            for change, by_length in by_change:
                where = {**subject, **condition_where(change)}
                yield from measure_length_sweep(by_length, clean, TPR, where)
        for seconds in self.lengths:
            scores = [(change, by_length[seconds]) for change, by_length in by_change]
            yield from measure_sweeps(scores, TPR, {**subject, **self._length_where(seconds)})

    def _by_length(self, cases: Cases) -> dict[float, Cases]:
        """An excerpt's ends are rounded, so it goes to the nearest length."""
        positions: dict[float, list[int]] = {seconds: [] for seconds in self.lengths}
        for at, ((start, end),) in enumerate(cases.values("excerpt")):
            _, nearest = min((abs(end - start - seconds), seconds) for seconds in self.lengths)
            positions[nearest].append(at)
        return {seconds: cases[own] for seconds, own in positions.items()}

    def _length_where(self, seconds: float) -> Where:
        if len(self.lengths) == 1:
            return {}
        return {QUERY_SECONDS: int(seconds) if seconds.is_integer() else seconds}
