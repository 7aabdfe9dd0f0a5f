"""Pairing the subjects of two runs. A subject is one tool in one suite, under one condition."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

from earbench.commands.compare.tallies import Key, key_of, matching_names, pair_tallies
from earbench.commands.shared.costs import tally_costs
from earbench.core.details.jackknife import Jackknife
from earbench.core.measurements import Measurement, Where, slice_of, split_average
from earbench.core.metrics import Role
from earbench.core.stats import Tally
from earbench.core.subjects import Subject, group_by_subject
from earbench.runs import CLEAN, Cases, Run

# What a `where` leaves unsaid.
_USUAL = {"condition": CLEAN, "target": "local"}


@dataclass
class ComparedSubject(Subject):
    """A subject, with its figures named so that they pair with another run's."""

    # Its cases that are tests of a suite, which hold its times.
    cases: list[Cases] = field(default_factory=list)

    @cached_property
    def figures(self) -> dict[Key, Measurement]:
        """The measurements, except those of single files."""
        return {
            key_of(m.metric, {k: v for k, v in m.where.items() if k not in self.where}): m
            for m in self.measurements
            if "file" not in m.where
        }

    def having(self, role: Role) -> list[str]:
        """Name the metrics that were declared with a role."""
        return [metric.name for metric in self.summary.metrics if metric.role == role]

    def find(self, name: str) -> Key | None:
        """Return the key of an overall figure, named as in `f1` or `macro_f1`."""
        metric, average = split_average(name)
        for key, found in self.figures.items():
            is_wanted = found.metric == metric and average.items() <= found.where.items()
            if is_wanted and "label" not in found.where:
                return key
        return None

    def headline_key(self) -> Key | None:
        """Return the key of the headline or, where that is undefined, of a stand-in."""
        name = self.summary.headline
        if name is None or name in self.having("derived"):
            return None
        for key in filter(None, map(self.find, (name, *self.summary.stand_ins))):
            if self.figures[key].value is not None:
                return key
        return self.find(name)


@dataclass
class SubjectPair:
    """One subject in the baseline and in the other run."""

    before: ComparedSubject
    after: ComparedSubject
    # If the runs are of different commands, the headline that both measure.
    shared_headline: str | None = None

    @cached_property
    def tallies(self) -> list[tuple[Tally, Tally | None]]:
        """Each of the baseline's tallies, with the other run's if it has a like one."""
        sides = ([x for _, x in Tally.among(side.details)] for side in (self.before, self.after))
        pairs = list(pair_tallies(*sides))
        if self.shared_headline:
            return [_with_like_names(old, new) if new else (old, None) for old, new in pairs]
        return pairs

    @cached_property
    def jackknives(self) -> list[tuple[Jackknife, Jackknife]]:
        """The distances between sets that both sides have."""
        earlier = {x.metric: x for _, x in Jackknife.among(self.before.details)}
        later = (x for _, x in Jackknife.among(self.after.details) if x.metric in earlier)
        pairs = [(earlier[new.metric], new) for new in later]
        if self.shared_headline:
            return [(_renamed(old, new.outputs), _renamed(new, old.outputs)) for old, new in pairs]
        return pairs

    def cost_tallies(self) -> list[tuple[Tally, Tally | None]]:
        """Tally the times that a suite's run keeps only with its cases."""
        groups = [*self.before.cases, *self.after.cases]
        # A command that records nothing but its errors as cases has no times there.
        is_timed = any(cases.statuses().keys() - {"error"} for cases in groups)
        if not (is_timed and self.before.cases and self.after.cases):
            return []
        return [(tally_costs(self.before.cases), tally_costs(self.after.cases))]

    def across_commands(self) -> "SubjectPair | None":
        """Keep the scores that both sides have, or return None if no headline is among them.

        Times and memory are left out, since each command measures them in its own way.
        """
        sides = self.before, self.after
        shared = set.intersection(*({m.metric for m in side.measurements} for side in sides))
        shared -= {name for side in sides for name in side.having("cost")}
        headline = next((x.summary.headline for x in sides if x.summary.headline in shared), None)
        before, after = (
            ComparedSubject(x.where, [m for m in x.measurements if m.metric in shared], x.details)
            for x in sides
        )
        return SubjectPair(before, after, headline) if headline else None


def pair_subjects(
    before: Run, after: Run, tools: tuple[str | None, str | None]
) -> tuple[list[SubjectPair], list[ComparedSubject], int]:
    """Return the pairs, the subjects that only the baseline has, and how many have no partner."""
    # A run of one suite pairs with that of another command, which has no suite file and no cases.
    suites = [{m.where.get("suite") for m in run.measurements} for run in (before, after)]
    has_no_suites = before.kind != after.kind and not (before.cases and after.cases)
    unsaid = {"suite"} if has_no_suites and len(suites[0]) == len(suites[1]) == 1 else set()
    old, new = _subjects_of(before, tools[0], unsaid), _subjects_of(after, tools[1], unsaid)
    pairs = [SubjectPair(old[key], new[key]) for key in new if key in old]
    if before.kind != after.kind:
        pairs = list(filter(None, map(SubjectPair.across_commands, pairs)))
    # A slice that only one run has is no difference in what was tested.
    old, new = ({key: x for key, x in side.items() if not slice_of(x.where)} for side in (old, new))
    gone = [old[key] for key in old if key not in new]
    return pairs, gone, len(old) + len(new) - 2 * sum(not slice_of(x.before.where) for x in pairs)


def compares_targets(run: Run) -> bool:
    """Whether a run has figures for several targets. If not, it compares with any other's."""
    return len({m.where.get("target") for m in run.measurements} - {None}) > 1


def _subjects_of(run: Run, tool: str | None, unsaid: set[str]) -> dict[object, ComparedSubject]:
    """Return the subjects of one tool, or of all, under keys that pair them with another run's."""
    if tool:
        unsaid = unsaid | {"tool"}
    if not compares_targets(run):
        unsaid = unsaid | {"target"}

    def key(where: Where) -> object:
        return frozenset((k, v) for k, v in where.items() if k not in unsaid and _USUAL.get(k) != v)

    subjects: dict[object, ComparedSubject] = {}
    for found in group_by_subject(run.measurements, run.details, with_slices=True):
        if tool in (None, found.where.get("tool")):
            subject = subjects.setdefault(key(found.where), ComparedSubject(found.where))
            subject.measurements += found.measurements
            subject.details += found.details
    groups = run.cases.where(step=None).grouped("suite", "condition", "tool", "target")
    for (suite, condition, name, target), cases in groups.items():
        place = key({"suite": suite, "condition": condition, "tool": name, "target": target})
        if tool in (None, name) and place in subjects:
            subjects[place].cases.append(cases)
    return subjects


def _with_like_names(old: Tally, new: Tally) -> tuple[Tally, Tally]:
    first, second = (
        replace(ours, recordings=[*matching_names(ours.recordings, theirs.recordings).values()])
        for ours, theirs in ((old, new), (new, old))
    )
    return first, second


def _renamed(ours: Jackknife, theirs: Collection[str]) -> Jackknife:
    names = matching_names(ours.outputs, theirs)
    return replace(ours, outputs={names[name]: x for name, x in ours.outputs.items()})
