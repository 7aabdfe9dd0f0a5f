"""What `compare` needs to test a distance between sets of recordings, such as FAD."""

from dataclasses import dataclass

from earbench.core.details import TypedDetail


@dataclass(frozen=True)
class Jackknife(TypedDetail):
    """A distance, and its values without each group of recordings."""

    kind = "jackknife"

    metric: str
    value: float
    # Whether each output was made from one of the references.
    paired: bool
    # A digest of all references, and one of each output by its name.
    references: str
    outputs: dict[str, str]
    # Two lists with the same key leave out the same groups.
    left_out: dict[str, list[float]]
