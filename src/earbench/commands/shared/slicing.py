"""`--by`: measuring each slice of the recordings as the whole was measured."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from earbench.core.details.summary import Summary
from earbench.core.events import Indices
from earbench.core.measurements import Detail, Measurement, Where
from earbench.core.stats import Tally
from earbench.errors import EarbenchError

if TYPE_CHECKING:
    from earbench.metadata.slices import Slices

_Items = Iterable[Measurement | Detail]
# `compare` needs these of a slice. Its curves and examples would only repeat those of the whole.
_KEPT = (Summary.kind, Tally.kind)


def slices_of(
    recordings: Sequence[str], by: Collection[str], metadata: Any, audio: Any, warnings: list[str]
) -> "Slices | None":
    """Find each recording's value of each key, and add to `warnings` which have none."""
    if not by:
        if metadata is not None:
            raise EarbenchError("--metadata is for slices. Add --by, with one of its columns.")
        return None
    from earbench.metadata.slices import find_slices

    slices = find_slices(
        recordings, by, metadata=metadata, audio=Path(audio) if isinstance(audio, str) else audio
    )
    warnings += [warning for warning in slices.warnings if warning not in warnings]
    return slices


def measure_slices(
    slices: "Slices | None",
    recordings: Sequence[str],
    where: Where,
    measure: Callable[[Indices, Where], _Items],
) -> Iterator[Measurement | Detail]:
    """Call `measure` with the positions of each slice's recordings, and with its `where`."""
    if slices is None:
        return
    for key in slices.values:
        for value, positions in slices.divide(key, recordings).items():
            for item in measure(positions, {**where, key: value}):
                if (item.kind in _KEPT) if isinstance(item, Detail) else ("file" not in item.where):
                    yield item
