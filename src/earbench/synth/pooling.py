"""Figures over many pairs. Sums are pooled and divided last, so a long recording weighs more.

A detail "synthesis" holds "recordings" and "broken" (how many), "tracker", and under "worst", for
each family, its headline "metric" and the "pairs" that do worst on it: each with its "file",
"value", "files" (each side's path and digest, or null) and "preview" (tracks to draw, or null).
"""

from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbench.core.events import Floats, Indices
from earbench.core.intervals import Scale, as_interval, pooled_intervals
from earbench.core.measurements import Detail, Measurement, Where
from earbench.core.stats import Tally
from earbench.support.cache import file_digest
from earbench.synth.metrics import ALL_METRICS, PairMetric
from earbench.synth.sets.mmd import Estimate, timbre_mmd
from earbench.synth.sets.pairing import SetPair
from earbench.synth.textures import COEFFICIENTS

_Components = Mapping[str, Any]
_Entries = Sequence[tuple[str, _Components | None]]
_Flags = NDArray[np.bool_]

_WORST_PAIRS = 4
_HEADLINES = {
    "raw_pitch_accuracy": "pitch_error_cents",
    "loudness_accuracy": "loudness_error_db",
    "activation_accuracy": "activation_error_db",
    "stft_distance": "stft_distance",
}


def pool_pairs(
    components_by_recording: Sequence[tuple[str, _Components | None]],
    *,
    where: Where,
    seed: int = 0,
    per_file: bool = True,
    nas_eval_names: bool = False,
) -> tuple[list[Measurement], list[Detail]]:
    """Return the figures, headline first, with intervals by recording, and a run's details.

    Entries with one name (repeats, channels) are one recording. None is a case whose tool broke.
    Then every share counts it as wholly wrong, and as long as the longest of the others; a figure
    with no worst value, such as an error, is undefined. With `nas_eval_names`, which suit only one
    family at a time, `pitch_mae` and its kin are called `mae` and `ncc`.
    """
    entries = list(components_by_recording)
    known = [one for _, one in entries if one]
    is_broken = np.array([not one or one["broken"] for _, one in entries], bool)
    places = {name: row for row, name in enumerate(dict.fromkeys(name for name, _ in entries))}
    owner = np.array([places[name] for name, _ in entries], np.intp)
    present = {name for one in known for name in one["sums"]}
    tables = {name: _sums(name, entries, is_broken) for name in ALL_METRICS if name in present}
    pooled = {name: _by_owner(table, owner, len(places)) for name, table in tables.items()}
    undefined = {x for x in tables if is_broken.any() and ALL_METRICS[x].pooled_as != "share"}
    estimates = {x: _estimate(ALL_METRICS[x], pooled[x]) for x in tables if x not in undefined}
    estimates |= dict.fromkeys(undefined, Estimate(None))
    jackknives = []
    if any("textures" in one for one in known):
        estimates["mmd_squared"] = Estimate(None)
        if not is_broken.any():
            sets = _texture_sets(entries)
            estimates["mmd_squared"] = timbre_mmd(sets.reference, sets.output, paired=True)
            jackknives.append(
                sets.detail("mmd_squared", estimates["mmd_squared"], where, seed=seed)
            )
    titles = {
        name: (nas_eval_names and metric.nas_eval_key) or name
        for name, metric in ALL_METRICS.items()
        if name in estimates
    }
    measurements = [
        measurement_of(title, ALL_METRICS[name], estimates[name], where)
        for name, title in titles.items()
    ]
    if per_file:
        labels = [_label(*entry) for entry in entries]
        measurements += _file_rows(labels, tables, is_broken, titles, where)
    summary = {
        "recordings": len(places),
        "broken": int(is_broken.sum()),
        "tracker": next((one["tracker"] for one in known if "tracker" in one), None),
        "worst": dict(_worst(entries, tables, is_broken)),
    }
    ratios = {
        titles[name]: table
        for name, table in pooled.items()
        if name not in undefined and ALL_METRICS[name].pooled_as != "correlation"
    }
    details = [Detail("synthesis", where, summary)]
    if ratios:
        details.append(Detail("tally", where, _tally(list(places), ratios).to_json()))
    return measurements, [*details, *jackknives]


def measurement_of(name: str, metric: PairMetric, estimate: Estimate, where: Where) -> Measurement:
    """Give an estimate its name, unit and direction."""
    return Measurement(name, estimate.value, metric.unit, metric.better, estimate.interval, where)


def pack_windows(windows: Floats) -> str:
    """Return texture windows as text."""
    return b64encode(windows.astype("<f4").tobytes()).decode()


def _sums(name: str, entries: _Entries, is_broken: _Flags) -> Floats:
    """Return a row of sums for each entry. A broken one has the worst share, or no weight."""
    metric = ALL_METRICS[name]
    nothing = [0] * (6 if metric.pooled_as == "correlation" else 2)
    table = np.array(
        [one["sums"].get(name, nothing) if one else nothing for _, one in entries], float
    )
    if metric.pooled_as == "share":
        table[[not one for _, one in entries], 1] = table[:, 1].max()
        table[is_broken, 0] = table[is_broken, 1] * (metric.better == "lower")
    else:
        table[is_broken] = 0
    return table


def _by_owner(table: Floats, owner: Indices, owners: int) -> Floats:
    pooled = np.zeros((owners, table.shape[1]))
    np.add.at(pooled, owner, table)
    return pooled


def _figures(metric: PairMetric, sums: Floats) -> Floats:
    """Return the figure for each row of sums, or NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if metric.pooled_as != "correlation":
            return np.asarray(sums[:, 0] / sums[:, 1])
        x, y, xx, yy, xy = (sums[:, 1:] / sums[:, :1]).T
        x_spread, y_spread = xx - x * x, yy - y * y
        is_flat = (x_spread <= 1e-12 * xx) | (y_spread <= 1e-12 * yy)
        correlation = np.clip((xy - x * y) / np.sqrt(x_spread * y_spread), -1, 1)
    return np.where(is_flat, 0 if metric.nas_eval_key else np.nan, correlation)


def _estimate(metric: PairMetric, table: Floats) -> Estimate:
    """Pool a row of sums for each recording."""
    total = table.sum(axis=0, keepdims=True)
    value = _figures(metric, total)
    if len(table) < 2:
        return Estimate(float(value[0]))
    sizes = table[:, :1] if metric.pooled_as == "correlation" else table[:, 1:]
    ends = pooled_intervals(value, _figures(metric, total - table)[:, None], sizes, _scale(metric))
    return Estimate(float(value[0]), as_interval(ends[:, 0]))


def _scale(metric: PairMetric) -> Scale:
    if metric.pooled_as in ("share", "correlation"):
        return "share" if metric.pooled_as == "share" else "correlation"
    # The means that are better when lower are errors and distances, which are never negative.
    return "positive" if metric.better == "lower" else "real"


def _texture_sets(entries: _Entries) -> SetPair:
    sides: tuple[dict[str, list[Floats]], ...] = ({}, {})
    for name, one in entries:
        for side, text in zip(sides, (one or {}).get("textures", ("", "")), strict=True):
            windows = np.frombuffer(b64decode(text), "<f4").reshape(-1, COEFFICIENTS)
            side.setdefault(name, []).append(windows.astype(np.float64))
    reference, output = ({x: np.concatenate(parts) for x, parts in side.items()} for side in sides)
    return SetPair(reference, output, {name: name for name in reference})


def _label(name: str, one: _Components | None) -> str:
    return f"{name} (channel {one['channel']})" if one and "channel" in one else name


def _file_rows(
    labels: list[str],
    tables: Mapping[str, Floats],
    is_broken: _Flags,
    titles: Mapping[str, str],
    where: Where,
) -> Iterator[Measurement]:
    places = {label: row for row, label in enumerate(dict.fromkeys(labels))}
    owner = np.array([places[label] for label in labels], np.intp)
    columns = {}
    for name, table in tables.items():
        values = _figures(ALL_METRICS[name], _by_owner(table, owner, len(places)))
        if ALL_METRICS[name].pooled_as != "share":
            values[owner[is_broken]] = np.nan
        columns[name] = values.tolist()
    for label, row in places.items():
        about = {**where, "file": label}
        for name, column in columns.items():
            yield measurement_of(titles[name], ALL_METRICS[name], Estimate(column[row]), about)


def _worst(
    entries: _Entries, tables: Mapping[str, Floats], is_broken: _Flags
) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, tie_breaker in _HEADLINES.items():
        if name not in tables:
            continue
        metric = ALL_METRICS[name]
        values, errors = (_figures(ALL_METRICS[x], tables[x]) for x in (name, tie_breaker))
        order = np.lexsort(
            (-np.nan_to_num(errors, nan=np.inf), values * (1 if metric.better == "higher" else -1))
        )
        pairs = []
        for row in order[(np.isfinite(values) & ~is_broken)[order]][:_WORST_PAIRS]:
            label, one = _label(*entries[row]), entries[row][1] or {}
            shown = {
                "files": [*map(_playable, one["files"])],
                "preview": one["previews"].get(metric.family),
            }
            pairs.append({"file": label, "value": float(values[row]), **shown})
        yield metric.family, {"metric": name, "pairs": pairs}


def _playable(path: str | None) -> dict[str, str] | None:
    if not path or not Path(path).is_file():
        return None
    return {"path": str(Path(path).absolute()), "digest": file_digest(Path(path))}


def _tally(recordings: list[str], ratios: Mapping[str, Floats]) -> Tally:
    formulas = [
        {
            "metric": name,
            "where": {},
            "numerator": [[name, "total"]],
            "denominator": [[name, "count"]],
        }
        for name in ratios
    ]
    nowhere = np.empty(0, np.intp)
    tally = Tally("ratio", recordings, [], nowhere, nowhere, np.empty(0), {"ratios": formulas})
    return tally.with_columns(
        {
            (name, part): column
            for name, table in ratios.items()
            for part, column in zip(("total", "count"), table.T, strict=True)
        }
    )
