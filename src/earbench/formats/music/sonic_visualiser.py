"""Sonic Visualiser's layers (.svl) and sessions (.sv).

A model says what kind of layer it is and gives its sample rate. Its dataset holds the points, whose
times are counted in samples.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from earbench.errors import EarbenchError
from earbench.formats.annotations import Annotations
from earbench.formats.containers.xml_text import Element, elements, root_tag
from earbench.formats.fields.columns import how_to_name
from earbench.formats.fields.known_fields import Record, interpret_known, table_of_records
from earbench.formats.fields.tiers import chosen_tiers, listed
from earbench.formats.music.pitches import label_of_hertz, label_of_midi
from earbench.formats.text import quoted

_NO_EVENTS = ("path", "image")


def parse(text: str, name: str, columns: Mapping[str, str]) -> Annotations | None:
    """Read Sonic Visualiser layers and sessions.

    Layers of instants, values, texts, regions, notes and boxes are read from `.svl` and `.sv`
    files. A box gives `low` and `high`, and a note is labelled with its MIDI number. If a session
    has several layers, choose one with `tier`; otherwise it is refused with a list of them.
    """
    if root_tag(text) != "sv":
        return None
    models: list[Element] = []
    titles: dict[str | None, str] = {}
    points: dict[str | None, list[Element]] = defaultdict(list)
    for element in elements(text, name):
        get = element.attributes.get
        if element.tag == "point" and element.parent:
            points[element.parent.attributes.get("id")].append(element)
        elif element.tag == "model" and get("type") == "sparse":
            if get("subtype") not in _NO_EVENTS:
                models.append(element)
        elif element.tag == "layer":
            titles.setdefault(get("model"), get("presentationName") or get("name", ""))
    if not models:
        raise EarbenchError(
            f"{name}: it has no layer of instants, values, regions, notes or boxes. Select one in "
            "Sonic Visualiser, and use Export Annotation Layer."
        )
    tiers = [
        titles.get(model.attributes.get("id")) or model.attributes.get("name") or str(number)
        for number, model in enumerate(models, 1)
    ]
    datasets = [points.pop(model.attributes.get("dataset"), []) for model in models]
    if points and not any(datasets):
        raise EarbenchError(f"{name}: its points belong to no layer. Export the layer again.")
    chosen = chosen_tiers(tiers, columns, name)
    if chosen is None:
        chosen = {at for at, dataset in enumerate(datasets) if dataset}
        if len(chosen) > 1:
            raise EarbenchError(
                f"{name}: it has several layers: {listed(tiers)}. Choose a name or a number with "
                f"{how_to_name('tier')}."
            )
    records = (
        record for at in sorted(chosen) for record in _records(models[at], datasets[at], name)
    )
    return interpret_known(table_of_records(records, name), columns, "sonic_visualiser")


def _records(model: Element, points: list[Element], name: str) -> Iterator[Record]:
    rate = _number(model, "sampleRate", name)
    if rate <= 0:
        raise EarbenchError(f"{name}, line {model.line}: the sample rate is {rate:g}. Correct it.")
    # Notes were the only layer with durations before layers had subtypes.
    usual = "note" if model.attributes.get("dimensions") == "3" else ""
    kind = model.attributes.get("subtype", usual)
    units = model.attributes.get("units", "").casefold()
    for point in points:
        frame = _number(point, "frame", name)
        length = _number(point, "duration", name) if "duration" in point.attributes else 0
        record: dict[str, Any] = {
            "start": round(frame / rate, 9),
            "end": round((frame + length) / rate, 9),
            "label": point.attributes.get("label"),
        }
        for key in ("value", "level", "extent"):
            if key in point.attributes:
                record[key] = _number(point, key, name)
        if kind == "box" and units in ("hz", "") and record.keys() >= {"value", "extent"}:
            record["low"] = record.pop("value")
            record["high"] = round(record["low"] + abs(record.pop("extent")), 9)
        elif kind in ("note", "flexinote") and "value" in record:
            if record["label"]:
                record["text"] = record["label"]
            to_label = label_of_hertz if units == "hz" else label_of_midi
            record["label"] = to_label(record["value"])
        yield point.line, record


def _number(element: Element, key: str, name: str) -> float:
    written = element.attributes.get(key, "")
    try:
        number = float(written)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise EarbenchError(
            f"{name}, line {element.line}: the {key} is {quoted(written)}, which is not a number. "
            "Export the layer again."
        )
    return number
