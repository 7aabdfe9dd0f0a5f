"""Two sets of recordings whose distance is measured, and what `compare` needs to test it.

An output made from a reference resembles it, so their chance errors largely cancel in the distance.
The jackknife must then leave both out together, or the interval is many times too wide.

A detail "jackknife" holds a distance's "metric" and "value", whether the sets are "paired", a
digest of the "references", one of each of the "outputs" by name, and "left_out": lists of the
distance without each group of recordings. Two lists with the same key are of the same groups.
"""

import hashlib
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from earbench.core.events import Floats
from earbench.core.intervals import MOST_GROUPS, jackknife_groups
from earbench.core.measurements import Detail, Where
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

    def detail(self, metric: str, estimate: Estimate, where: Where, *, seed: int) -> Detail:
        """Return the detail "jackknife". `seed` chooses the groups of a large set."""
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
        data = {"metric": metric, "value": estimate.value, "paired": self.paired}
        return Detail("jackknife", where, {**data, **self._digests, "left_out": left_out})

    @cached_property
    def _digests(self) -> dict[str, object]:
        # A paired output goes by its reference's name, so that its format may change between runs.
        names = (
            [*self._reference_names, *self._without_partner] if self.paired else self.output_names
        )
        return {
            "references": data_digest([_digest(x) for x in self.reference if len(x)])[:16],
            "outputs": {
                name: _digest(vectors)
                for name, vectors in zip(names, self.output, strict=True)
                if len(vectors)
            },
        }


def _digest(vectors: Floats) -> str:
    return hashlib.blake2b(vectors.astype("<f4").tobytes(), digest_size=4).hexdigest()


def _in_groups(left_out: Floats, seed: int) -> Floats:
    """Shorten a long list. Leaving out a group has about the sum of its members' effects."""
    if len(left_out) <= MOST_GROUPS:
        return left_out
    group = jackknife_groups(len(left_out), seed=seed)
    return np.asarray(left_out.mean() + np.bincount(group, left_out - left_out.mean()))
