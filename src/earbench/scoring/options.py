"""The options of scoring. Their names are those of a suite's keys and of the flags."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Real
from typing import Any

from earbench.errors import EarbenchError, suggest
from earbench.scoring.labels import COLLAPSED, label_key, spell

_TIMED: dict[str, Any] = {"merge_gap": None}
_AVERAGED = _TIMED | {"legacy": False}
# The options that only some modes have, with their defaults.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "overlap": _AVERAGED | {"min_overlap": 0.0, "reach": 5.0, "iou": None, "boxes": False},
    "event": _AVERAGED | {"collar": 0.2, "length_fraction": 0.5, "onset_only": False},
    "segment": _AVERAGED | {"resolution": 1.0, "min_overlap": None},
    "onset": _AVERAGED | {"collar": 0.05},
    "psds": _TIMED
    | {"dtc": 0.5, "gtc": 0.5, "cttc": 0.3, "merge_overlaps": False}
    | {"alpha_ct": 0.0, "alpha_st": 0.0, "max_efpr": 100.0},
    "clip": {"top": None},
}
MODES = tuple(_DEFAULTS)
_RULES = (
    "mode", "collar", "length_fraction", "onset_only", "resolution", "min_overlap", "iou", "boxes",
    "dtc", "gtc", "cttc", "alpha_ct", "alpha_st", "max_efpr", "reach", "shots",
)  # fmt: skip

# As in files of events. Far beyond these, sums and products overflow.
_LARGEST_TIME, _LARGEST_SCORE = 1e15, 1e100
# The least and the greatest value of each number.
_RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys(("collar", "length_fraction", "min_overlap"), (0, math.inf)),
    **dict.fromkeys(("merge_gap", "alpha_st"), (0, math.inf)),
    **dict.fromkeys(("dtc", "gtc", "cttc", "alpha_ct"), (0, 1)),
    **dict.fromkeys(("resolution", "max_efpr"), (1e-6, math.inf)),
    "reach": (0.001, math.inf),
    "iou": (1e-6, 1),
    "top": (1, math.inf),
    "shots": (1, math.inf),
}


@dataclass(frozen=True)
class Scoring:
    """How detections are judged.

    Each field is the key of the same name under a suite's `scoring`, and the flag of `earbench
    score`. None means that the option is not given, so the mode's default applies.
    """

    mode: str = "overlap"
    collar: float | None = None
    length_fraction: float | None = None
    onset_only: bool | None = None
    resolution: float | None = None
    min_overlap: float | None = None
    iou: float | None = None
    boxes: bool | None = None
    dtc: float | None = None
    gtc: float | None = None
    cttc: float | None = None
    alpha_ct: float | None = None
    alpha_st: float | None = None
    max_efpr: float | None = None
    merge_overlaps: bool | None = None
    top: int | None = None
    legacy: bool | None = None
    label_map: Mapping[str, str] | None = None
    labels: Sequence[str] | None = None
    threshold: float | Mapping[str, float] | None = None
    collapse: bool | None = None
    merge_gap: float | None = None
    annotated: tuple[float, float] | None = None
    reach: float | None = None
    shots: int | None = None

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise EarbenchError(f"There is no mode {self.mode!r}. {suggest(str(self.mode), MODES)}")
        for name, value in self._given().items():
            owners = [mode for mode in MODES if name in _DEFAULTS[mode]]
            if owners and self.mode not in owners:
                raise EarbenchError(
                    f"{_both(name)} has no meaning in {self.mode} mode. "
                    f"Leave it out, or choose the mode {' or '.join(owners)}."
                )
            if name in _RANGES:
                _require_number(_both(name), value, *_RANGES[name])
        self._check_combinations()
        self._check_labels()

    def option(self, name: str) -> Any:
        """Return an option as given, or else its default in this mode."""
        value = getattr(self, name)
        return _DEFAULTS[self.mode].get(name) if value is None else value

    @property
    def unit(self) -> str:
        """What is counted."""
        return {"segment": "segments", "clip": "clips"}.get(self.mode, "events")

    def to_json(self) -> dict[str, Any]:
        """Return the options in force, with the mode's defaults, as JSON data."""
        options = {"mode": self.mode} | _DEFAULTS[self.mode] | self._given()
        for name, value in options.items():
            if isinstance(value, Mapping):
                options[name] = dict(value)
            elif name in ("labels", "annotated"):
                options[name] = list(value)
        return options

    def as_given(self) -> dict[str, Any]:
        """Return, as JSON data, the keywords that make these options again."""
        return {name: value for name, value in self.to_json().items() if name in self._given()}

    def rules(self) -> dict[str, Any]:
        """Return the options that decide whether a detection is right.

        `compare` gates only runs that agree in these. Thresholds and label maps belong to the tool.
        """
        return {name: value for name, value in self.to_json().items() if name in _RULES}

    def rename(self, label: object) -> str:
        """Return a label as the label map has it."""
        return self._renamed.get(label_key(label)) or spell(label)

    def keeps(self, name: str) -> bool:
        """Whether a renamed label is scored."""
        return self.labels is None or label_key(name) in self._kept

    def threshold_of(self, name: str) -> float | None:
        """Return the least score at which a detection with a renamed label is kept."""
        if not isinstance(self.threshold, Mapping):
            return self.threshold
        fallback = self._thresholds.get(COLLAPSED) if self.collapse else None
        return self._thresholds.get(label_key(name), fallback)

    def meant_by(self, name: str) -> str:
        """Return the folded label that an option means by a name from either side of the map."""
        return label_key(name) if label_key(name) in self._targets else label_key(self.rename(name))

    @cached_property
    def _renamed(self) -> dict[str, str]:
        return {label_key(old): spell(new) for old, new in (self.label_map or {}).items()}

    @cached_property
    def _targets(self) -> set[str]:
        return set(map(label_key, self._renamed.values()))

    @cached_property
    def _kept(self) -> set[str]:
        return set(map(self.meant_by, self.labels or ()))

    @cached_property
    def _thresholds(self) -> dict[str, float]:
        given = self.threshold if isinstance(self.threshold, Mapping) else {}
        return {self.meant_by(name): value for name, value in given.items()}

    def _given(self) -> dict[str, Any]:
        values = {part.name: getattr(self, part.name) for part in fields(self)}
        return {k: v for k, v in values.items() if v is not None and v is not False}

    def _check_combinations(self) -> None:
        for name in ("min_overlap", "reach"):
            if getattr(self, name) is not None and self.iou is not None:
                raise EarbenchError(f"Give {_both(name)} or {_both('iou')}, not both.")
        if self.mode == "segment" and (self.min_overlap or 0) > self.option("resolution"):
            raise EarbenchError(
                f"{_both('min_overlap')} is longer than a segment, so nothing could match. "
                f"Make it shorter, or make {_both('resolution')} longer."
            )
        if self.boxes and self.iou is None:
            raise EarbenchError(f"{_both('boxes')} needs {_both('iou')}. Try 0.5.")
        if self.onset_only and self.length_fraction is not None:
            raise EarbenchError(
                f"{_both('length_fraction')} judges ends, which {_both('onset_only')} ignores. "
                "Leave one of them out."
            )
        for name in ("top", "shots"):
            if not isinstance(value := getattr(self, name), int | None):
                raise EarbenchError(f"{_both(name)} must be a whole number, not {value!r}.")
        if self.annotated is not None:
            for time in self.annotated:
                _require_number(f"A time of {_both('annotated')}", time, 0, math.inf)
            if len(self.annotated) != 2 or self.annotated[0] >= self.annotated[1]:
                raise EarbenchError(
                    f"{_both('annotated')} needs a start and a later end, in seconds, "
                    f"not {list(self.annotated)}."
                )

    def _check_labels(self) -> None:
        if self.labels is not None and (isinstance(self.labels, str) or not self.labels):
            raise EarbenchError(f"{_both('labels')} must be a list of one label or more.")
        for old, new in (self.label_map or {}).items():
            if label_key(self.rename(old)) != label_key(new):
                raise EarbenchError(
                    f"The label map turns {old!r} into both {new!r} and {self.rename(old)!r}. "
                    "Keep one of them."
                )
        if isinstance(self.threshold, Mapping):
            for name, value in self.threshold.items():
                _require_number(f"The threshold of {name!r}", value, largest=_LARGEST_SCORE)
                if self._thresholds[self.meant_by(name)] != value:
                    raise EarbenchError(f"The label {name!r} has two thresholds. Keep one of them.")
        elif self.threshold is not None:
            _require_number(_both("threshold"), self.threshold, largest=_LARGEST_SCORE)


def _both(name: str) -> str:
    """Name an option as a suite and as the command line spell it."""
    return f"`{name}` (--{name.replace('_', '-')})"


def _require_number(
    what: str,
    value: Any,
    least: float = -math.inf,
    most: float = math.inf,
    *,
    largest: float = _LARGEST_TIME,
) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if is_number and least <= value <= most and abs(value) <= largest:
        return
    if is_number and largest < abs(value) < math.inf and most == math.inf:
        raise EarbenchError(f"{what} is beyond ±{largest:g}. Give a smaller number.")
    bounds = f" of at least {least:g}" if least > -math.inf else ""
    if most < math.inf:
        bounds = f" from {least:g} to {most:g}"
    raise EarbenchError(f"{what} must be a finite number{bounds}, not {value!r}.")
