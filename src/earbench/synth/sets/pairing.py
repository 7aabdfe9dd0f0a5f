"""Two sets of recordings whose distance is measured, and what `compare` needs to test it.

An output made from a reference resembles it, so their chance errors largely cancel in the distance.
The jackknife must then leave both out together, or the interval is many times too wide.
"""

import hashlib
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from earbench.core.details.jackknife import Jackknife
from earbench.core.events import Floats
from earbench.core.intervals import MOST_GROUPS, jackknife_groups
from earbench.core.measurements import Detail, Measurement, Where
from earbench.core.metrics import Metric
from earbench.support.cache import data_digest
from earbench.synth.sets.mmd import Estimate


class SetPair:
    """References and outputs as lists of arrays, in one order of sources if they are paired."""

    def __init__(
        self,
        reference: Mapping[str, Floats],
        output: Mapping[str, Floats],
        partners: Mapping[str, str],
    ) -> None:
        """`partners` names the output that was made from each reference, where there is one."""
        self.paired = 2 * len(partners) >= len(reference) + len(output) - len(partners)
        self._reference_names = sorted(reference)
        # The name of each entry of `output`: None where a reference has no partner.
        self.output_names: list[str | None] = [*sorted(output)]
        self.reference = [reference[name] for name in self._reference_names]
        nothing = self.reference[0][:0]
        self._without_partner = sorted(output.keys() - set(partners.values()))
        if self.paired:
            self.output_names = [*map(partners.get, self._reference_names), *self._without_partner]
            self.reference += [nothing] * len(self._without_partner)
        self.output = [nothing if name is None else output[name] for name in self.output_names]

    def figures(
        self, metric: Metric, estimate: Estimate, where: Where, seed: int
    ) -> list[Measurement | Detail]:
        """Return a distance and its detail. `seed` chooses the groups of a large set."""
        if self.paired:
            names: list[object] = [["both", self._reference_names, self._without_partner]]
        else:
            names = [["references", self._reference_names], ["outputs", self.output_names]]
        counts = [len(self.reference), len(self.output)]
        left_out = {}
        for members, count, values in zip(names, counts, estimate.left_out, strict=False):
            grouped = _in_groups(values, seed)
            grouping = [len(grouped), seed] if len(grouped) < count else None
            left_out[data_digest(members, grouping)[:16]] = grouped.tolist()
        measured = metric.measured(estimate.value, where, estimate.interval)
        if estimate.value is None:
            return [measured]
        detail = Jackknife(metric.name, estimate.value, self.paired, *self._digests, left_out)
        return [measured, detail.at(where)]

    @cached_property
    def _digests(self) -> tuple[str, dict[str, str]]:
        """A digest of all references, and one of each output."""
        # A paired output goes by its reference's name, so that its format may change between runs.
        paired_names = [*self._reference_names, *self._without_partner]
        outputs = zip(paired_names if self.paired else self.output_names, self.output, strict=True)
        references = data_digest([_digest(x) for x in self.reference if len(x)])[:16]
        return references, {str(name): _digest(x) for name, x in outputs if len(x)}


def _digest(vectors: Floats) -> str:
    return hashlib.blake2b(vectors.astype("<f4").tobytes(), digest_size=4).hexdigest()


def _in_groups(left_out: Floats, seed: int) -> Floats:
    """Shorten a long list. Leaving out a group has about the sum of its members' effects."""
    if len(left_out) <= MOST_GROUPS:
        return left_out
    group = jackknife_groups(len(left_out), seed=seed)
    return np.asarray(left_out.mean() + np.bincount(group, left_out - left_out.mean()))
