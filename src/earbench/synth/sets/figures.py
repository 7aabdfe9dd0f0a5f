"""FAD and KAD as a run holds them."""

from collections.abc import Mapping

from earbench.core.events import Floats
from earbench.core.measurements import Detail, Measurement, Where
from earbench.errors import EarbenchError
from earbench.synth.measures.measure import PairMetric
from earbench.synth.sets.embeddings import frechet_audio_distance, kernel_audio_distance
from earbench.synth.sets.mmd import require_few_enough
from earbench.synth.sets.pairing import SetPair

FAD = PairMetric(
    "fad",
    "FAD",
    better="lower",
    is_headline=True,
    description="The Fréchet audio distance between the embeddings of the references and "
    "those of the outputs, as fadtk computes it. It reads high on small sets, "
    "so compare only sets of one size.",
)
KAD = PairMetric(
    "kad",
    "KAD",
    better="lower",
    has_column=True,
    description="The kernel audio distance, as kadtk documents it: 100 × MMD² under a "
    "Gaussian kernel that is as wide as the median distance among the "
    "references.",
)
_KAD_OF_OUTPUT = PairMetric(
    "kad_output_bandwidth",
    "KAD (output bandwidth)",
    better="lower",
    description="The same with the median distance among the outputs, which is what kadtk "
    "1.1.0 computes by default.",
)
_EMBEDDINGS = PairMetric(
    "embeddings",
    "embeddings",
    description="The number of embeddings of the outputs. A set may have 100,000, each of "
    "at most 8,192 numbers.",
)
METRICS = (FAD, KAD, _KAD_OF_OUTPUT, _EMBEDDINGS)


def measure_sets(pair: SetPair, where: Where, seed: int) -> list[Measurement | Detail]:
    """Return the distances between two sets of embeddings."""
    x, y, paired = pair.reference, pair.output, pair.paired
    estimates = {
        FAD: frechet_audio_distance(x, y, seed=seed, paired=paired),
        KAD: kernel_audio_distance(x, y, bandwidth_of=x, paired=paired),
        _KAD_OF_OUTPUT: kernel_audio_distance(x, y, bandwidth_of=y, paired=paired),
    }
    return [
        *(item for each in estimates.items() for item in pair.figures(*each, where, seed)),
        _EMBEDDINGS.measured(sum(map(len, y)), where),
    ]


def size_warnings(sets: Mapping[str, Mapping[str, Floats]]) -> list[str]:
    """Say which of the named sets are too small for FAD. Refuse those that cannot be measured."""
    widths = {x.shape[1]: f"{path} ({name})" for path in sets for name, x in sets[path].items()}
    if len(widths) > 1:
        sizes = "; ".join(f"{width} in {place}" for width, place in widths.items())
        raise EarbenchError(
            f"The embeddings differ in size: {sizes}. Use one model throughout, and put one "
            "embedding in each row."
        )
    warnings = []
    for path, recordings in sets.items():
        count = sum(map(len, recordings.values()))
        if count < 2:
            raise EarbenchError(f"{path} gives only one embedding. FAD and KAD need two or more.")
        require_few_enough(count, "embeddings", where=path)
        if count <= (width := next(iter(widths))):
            warnings.append(
                f"{path} gives {count:,} embeddings of size {width:,}: too few for a covariance, "
                "so FAD is much too high. Prefer KAD, which does not depend on the size of a set."
            )
    return warnings
