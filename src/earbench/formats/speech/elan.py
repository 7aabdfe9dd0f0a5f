"""ELAN's annotation files (.eaf).

An aligned annotation lies between two time slots, and is an event. A reference annotation, such as
a translation, only describes another. It becomes an extra column of that event, unless the user
chooses its tier.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any
from urllib.parse import unquote

from earbench.errors import EarbenchError
from earbench.formats.annotations import Annotations
from earbench.formats.containers.xml_text import Element, elements, root_tag
from earbench.formats.corpus.recordings import recording_name
from earbench.formats.fields.known_fields import (
    Record,
    interpret_known,
    table_of_records,
    with_extras,
    with_recordings,
)
from earbench.formats.fields.tiers import chosen_tiers
from earbench.formats.text import quoted


@dataclass(slots=True)
class _Annotation:
    identifier: str
    line: int
    value: str
    tier: int
    first_slot: str | None
    last_slot: str | None
    parent: str | None
    """The annotation that a reference annotation describes."""
    previous: str | None
    """The one before it, where several divide their parent."""


@dataclass
class _Document:
    name: str
    media: list[Element] = field(default_factory=list)
    slots: dict[str, float | None] = field(default_factory=dict)
    """The milliseconds of each time slot, in the file's order. None if it is not aligned."""
    tiers: list[str] = field(default_factory=list)
    annotations: dict[str, _Annotation] = field(default_factory=dict)

    def error(self, line: int, problem: str) -> EarbenchError:
        return EarbenchError(f"{self.name}, line {line}: {problem}. Save the file from ELAN again.")


def parse(text: str, name: str, columns: Mapping[str, str]) -> Annotations | None:
    """Read ELAN.

    Each annotation that is aligned in time is an event, even a blank one. All aligned tiers are
    read unless you choose some. A reference annotation becomes an extra column of the event that it
    describes, unless its own tier is chosen. Unaligned slots and symbolic subdivisions are spread
    evenly, with a warning.

    The recording is the linked audio, and its time origin is applied. With `file=none` the file is
    joined by its own name instead.
    """
    if root_tag(text) != "ANNOTATION_DOCUMENT":
        return None
    document = _read_document(text, name)
    unaligned = {slot for slot, time in document.slots.items() if time is None}
    if unaligned:
        _place_slots(document, unaligned)
    file, origin_ms = _recording(document)
    chosen = chosen_tiers(document.tiers, columns, name)
    children = _children(document)
    times = _times(document, children)
    estimated: list[int] = []

    def records() -> Iterator[Record]:
        for each in document.annotations.values():
            is_wanted = each.parent is None if chosen is None else each.tier in chosen
            if not is_wanted:
                continue
            is_part = each.parent is not None and times[each.identifier] != times[each.parent]
            if is_part or each.first_slot in unaligned or each.last_slot in unaligned:
                estimated.append(each.line)
            start, end = (round((ms + origin_ms) / 1000, 6) for ms in times[each.identifier])
            tier = document.tiers[each.tier]
            record = {"file": file, "start": start, "end": end, "value": each.value, "tier": tier}
            if each.identifier in children:
                with_extras(record, _descriptions(each, children, document.tiers))
            yield each.line, record

    table = table_of_records(records(), name)
    if estimated:
        table.note(
            f"{len(estimated):,} annotations, as in line {estimated[0]}, are not aligned in time. "
            "They were spread evenly between the nearest times, as ELAN shows them."
        )
    read = interpret_known(table, columns, "elan", label="value")
    return with_recordings(read, [file] if file else [], columns)


def _read_document(text: str, name: str) -> _Document:
    document = _Document(name)
    value = ""
    for element in elements(text, name):
        get = element.attributes.get
        if element.tag == "TIME_SLOT":
            document.slots[get("TIME_SLOT_ID", "")] = _milliseconds(element, "TIME_VALUE", document)
        elif element.tag == "ANNOTATION_VALUE":
            value = element.text
        elif element.tag in ("ALIGNABLE_ANNOTATION", "REF_ANNOTATION"):
            identifier = get("ANNOTATION_ID", "")
            if identifier in document.annotations:
                raise document.error(element.line, f"two annotations are {quoted(identifier)}")
            document.annotations[identifier] = _Annotation(
                identifier,
                element.line,
                value,
                len(document.tiers),
                get("TIME_SLOT_REF1"),
                get("TIME_SLOT_REF2"),
                get("ANNOTATION_REF"),
                get("PREVIOUS_ANNOTATION"),
            )
            value = ""
        elif element.tag == "TIER":
            document.tiers.append(get("TIER_ID", ""))
        elif element.tag == "MEDIA_DESCRIPTOR":
            document.media.append(element)
        elif element.tag == "HEADER" and get("TIME_UNITS", "milliseconds") != "milliseconds":
            raise document.error(element.line, "its times are not in milliseconds")
    for each in document.annotations.values():
        if each.tier == len(document.tiers):
            raise document.error(each.line, "the annotation is in no tier")
    return document


def _milliseconds(element: Element, key: str, document: _Document) -> float | None:
    written = element.attributes.get(key)
    try:
        return None if written is None else float(written)
    except ValueError:
        raise document.error(element.line, f"the time {quoted(written)} is no number") from None


def _recording(document: _Document) -> tuple[str | None, float]:
    """Return the linked recording's name, and its time at which the annotations' clock starts.

    Of several, the one that the file is named after is preferred, and then audio over video.
    """
    own = recording_name(document.name).replace("\\", "/").rpartition("/")[2]
    candidates = []
    for order, element in enumerate(document.media):
        url = element.attributes.get("MEDIA_URL") or element.attributes.get("RELATIVE_MEDIA_URL")
        # The folders are those of the annotator's computer.
        if file := unquote(url or "").replace("\\", "/").rpartition("/")[2]:
            is_audio = element.attributes.get("MIME_TYPE", "").startswith("audio")
            origin_ms = _milliseconds(element, "TIME_ORIGIN", document) or 0.0
            candidates.append((recording_name(file) != own, not is_audio, order, file, origin_ms))
    return min(candidates)[3:] if candidates else (None, 0.0)


def _place_slots(document: _Document, unaligned: set[str]) -> None:
    """Spread unaligned slots evenly along each chain of annotations between two aligned slots."""
    slots = document.slots
    following: dict[tuple[int, str | None], str] = {}
    for each in document.annotations.values():
        if each.first_slot in unaligned and each.last_slot in slots:
            following[each.tier, each.first_slot] = each.last_slot or ""
    pending = [each for each in document.annotations.values() if each.last_slot in unaligned]
    # A tier may divide one whose own slots are unaligned, and may stand above it in the file.
    for _ in document.tiers:
        for each in pending:
            start = slots.get(each.first_slot or "")
            chain: dict[str, None] = {}
            slot = each.last_slot
            while start is not None and slot and slots[slot] is None and slot not in chain:
                chain[slot] = None
                slot = following.get((each.tier, slot))
            if start is not None and slot and (end := slots[slot]) is not None:
                for step, inner in enumerate(chain, 1):
                    slots[inner] = start + (end - start) * step / (len(chain) + 1)
        left = [each for each in pending if slots[each.last_slot or ""] is None]
        if len(left) == len(pending):
            break
        pending = left
    # What no chain holds lies between its neighbours in the file's order of slots.
    ordered = list(slots)
    aligned = [(at, time) for at, time in enumerate(slots.values()) if time is not None]
    for (first, start), (last, end) in pairwise(aligned):
        for at in range(first + 1, last):
            slots[ordered[at]] = start + (end - start) * (at - first) / (last - first)


def _children(document: _Document) -> dict[str, list[list[_Annotation]]]:
    """Return the reference annotations of each annotation, in order, as a list for each tier."""
    groups: dict[tuple[str, int], list[_Annotation]] = defaultdict(list)
    for each in document.annotations.values():
        if each.parent is not None:
            groups[each.parent, each.tier].append(each)
    children: dict[str, list[list[_Annotation]]] = {}
    for (parent, _), group in groups.items():
        after = {each.previous: each for each in group}
        ordered: list[_Annotation] = []
        while following := after.pop(ordered[-1].identifier if ordered else None, None):
            ordered.append(following)
        children.setdefault(parent, []).append(ordered if len(ordered) == len(group) else group)
    return children


def _times(
    document: _Document, children: Mapping[str, list[list[_Annotation]]]
) -> dict[str, tuple[float, float]]:
    """Return each annotation's start and end. Those that divide a parent get equal parts of it."""
    times = {}
    for each in document.annotations.values():
        if each.parent is None:
            start = document.slots.get(each.first_slot or "")
            end = document.slots.get(each.last_slot or "")
            if start is None or end is None:
                raise document.error(each.line, "the annotation's time slots have no times")
            times[each.identifier] = (start, end)
    parents = [identifier for identifier in children if identifier in times]
    while parents:
        start, end = times[parent := parents.pop()]
        for group in children.get(parent, ()):
            edges = [start + (end - start) * at / len(group) for at in range(len(group))]
            for child, span in zip(group, pairwise([*edges, end]), strict=True):
                times[child.identifier] = span
                parents.append(child.identifier)
    for each in document.annotations.values():
        if each.identifier not in times:
            raise document.error(each.line, "the annotation refers to none that has times")
    return times


def _descriptions(
    annotation: _Annotation, children: Mapping[str, list[list[_Annotation]]], tiers: list[str]
) -> dict[str, Any]:
    """Return what each dependent tier says of an annotation, with spaces between its parts."""
    values: dict[str, list[str]] = defaultdict(list)
    family = [annotation]
    for parent in family:
        for group in children.get(parent.identifier, ()):
            if group[0].tier != parent.tier:
                values[tiers[group[0].tier]] += [each.value for each in group]
                family += group
    return {tier: " ".join(parts).strip() or None for tier, parts in values.items()}
