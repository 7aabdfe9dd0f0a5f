"""`earbench degrade`: write a recording as a condition changes it."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from earbench.audio import measure_audio, read_audio
from earbench.conditions import Condition, Degraded, parse_conditions, write_audio
from earbench.conditions.condition import value_text
from earbench.conditions.effects.dsp import MOST_SAMPLES
from earbench.conditions.writing import check_writable
from earbench.errors import EarbenchError
from earbench.support import outputs


def degrade_file(
    source: Path,
    output: Path,
    condition: str,
    *,
    seed: int,
    bits: int | None,
    overwrite: bool,
    warn: Callable[[str], None],
) -> Iterator[tuple[Path, Degraded]]:
    """Write and yield a file for the condition or, if it is a sweep, for each of its strengths."""
    conditions = parse_conditions(condition)
    if source.is_dir():
        raise EarbenchError(
            f"{source} is a folder, and degrade takes one recording. Call it for each file, or "
            "give a suite `conditions`, which it applies to all of its recordings."
        )
    check_writable(output, bits)
    paths = [_path_for(each, output) for each in conditions]
    for path in paths:
        inputs = [source, *conditions[0].files]
        # Any other file is checked as it is written, since one with the same bytes may be replaced.
        outputs.require_replaceable(path, outputs.AUDIO, inputs=inputs, overwrite=True)
    info = measure_audio(source)
    samples = info.duration * info.sample_rate * info.channels
    size = f"{source}: its sound takes {samples * 4 / 2**30:.1f} GB in memory"
    if samples > MOST_SAMPLES:
        raise EarbenchError(f"{size}, and the limit is 8 GB. Cut it into shorter recordings.")
    if info.flaw:
        warn(info.flaw)
    try:
        audio = read_audio(source, mono=False)
        for each, path in zip(conditions, paths, strict=True):
            degraded = each.apply(audio, seed=seed)
            lowered_db = write_audio(degraded.audio, path, bits=bits, overwrite=overwrite)
            for note in degraded.notes:
                warn(f"{path}: {note}")
            if lowered_db:
                warn(f"{path}: It was turned down by {lowered_db:.2g} dB, so as not to clip.")
            yield path, degraded
            # Otherwise this copy would stay in memory while the next is made.
            del degraded
    except MemoryError:
        raise EarbenchError(
            f"{size}, and there is no room for the two or three copies that a condition needs. "
            "Cut it into shorter recordings."
        ) from None


def _path_for(condition: Condition, output: Path) -> Path:
    if condition.strength is None:
        return output
    label = re.sub(r"[^\w.=-]", "", f"{condition.parameter}={value_text(condition.strength)}")
    return output.with_stem(f"{output.stem}.{label}")
