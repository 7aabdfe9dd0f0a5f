"""Label Studio's exports of audio tasks: JSON, JSON-MIN, CSV and TSV.

`exports` reads each of them as submissions, and `submissions` picks one for each recording, so that
no sound is labelled twice. Their results are turned into events here.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from earbench.errors import EarbenchError
from earbench.formats.annotations import Annotations
from earbench.formats.fields.columns import how_to_name
from earbench.formats.fields.known_fields import (
    Record,
    interpret_known,
    table_of_records,
    with_extras,
    with_recordings,
)
from earbench.formats.fields.tiers import chosen_tiers, listed
from earbench.formats.general.label_studio.exports import export_kind, read_submissions
from earbench.formats.general.label_studio.submissions import Result, Submission, choose_submissions

# The keys that may hold a result's labels. For a region, the first that it has gives the label.
_LABEL_KEYS = ("labels", "choices", "taxonomy", "text")


def parse(text: str, name: str, columns: Mapping[str, str]) -> Annotations | None:
    """Read Label Studio exports.

    The JSON, JSON-MIN, CSV and TSV exports of audio projects are read. Prefer JSON, because the
    others do not say which region a transcription or a choice belongs to. A `tier` is a control,
    such as `label`.

    - The recording is the path of the task's audio, without the server. An upload loses its folder
      and its random prefix, so `/data/upload/1/1a2b3c4d-pond.wav` becomes `pond.wav`. Label Studio
      replaces the spaces in an upload's name with underscores, which cannot be undone. If a task
      has several recordings, choose one with `--column file=KEY`.
    - Each region is one event. What other controls say about it becomes extra columns.
    - Choices and text about the whole recording become its labels if the project has no regions, or
      if `tier` names that control.
    - An empty annotation is a recording without events.
    - A task that was skipped or never annotated is left out, with a warning.
    - Of several annotations of a task, the one marked as ground truth is read. Otherwise you must
      choose an `annotator`. Of one person's annotations, the latest is read.
    - Predictions are read if no task is annotated, or with `annotator=predictions` or a model's
      version as the annotator.
    """
    if (export := export_kind(text)) is None:
        return None
    columns = dict(columns)
    submissions = list(read_submissions(text, export, name, columns.get("file")))
    if columns.get("file") != "none":
        columns.pop("file", None)
    controls = {result.control for each in submissions for result in each.results}
    if columns.get("label") in controls:
        columns["tier"] = columns.pop("label")
    notes: list[str] = []
    chosen = choose_submissions(submissions, columns.get("annotator"), name, notes)
    table = table_of_records(_records(chosen, columns, name), name)
    kind = "label_studio_predictions" if chosen[0].is_prediction else "label_studio"
    read = interpret_known(table, columns, kind)
    read = replace(read, notes=(*(f"{name}: {note}" for note in notes), *read.notes))
    return with_recordings(read, (each.file for each in chosen), columns)


def _records(
    submissions: list[Submission], columns: Mapping[str, str], name: str
) -> Iterator[Record]:
    """Yield a record for each region. If there is none, yield one for each recording's choices."""
    results = [result for each in submissions for result in each.results]
    usable = [result for result in results if _is_region(result) or _is_about_whole(result)]
    if results and not usable:
        raise EarbenchError(
            f"{name}: its results are neither regions of audio nor choices. Only those are read."
        )
    controls = list(dict.fromkeys(result.control for result in usable))
    tiers = chosen_tiers(controls, columns, name)
    wanted = set(controls) if tiers is None else {controls[at] for at in tiers}
    timed = {result.control for result in usable if _is_region(result)}
    if wanted & timed:
        for each in submissions:
            yield from _regions(each, wanted)
        return
    if tiers is None and len(controls) > 1:
        raise EarbenchError(
            f"{name}: the labels may be those of {listed(controls)}. Choose with "
            f"{how_to_name('tier')}."
        )
    for each in submissions:
        own = [x for x in each.results if x.control in wanted and _is_about_whole(x)]
        for result in own:
            for label in _labels(result):
                yield each.line, _record(each, result, label)


def _is_region(result: Result) -> bool:
    """Whether it has times. A span of a text has a start and an end too, counted in letters."""
    value = result.value
    is_in_text = isinstance(value.get("text"), str) or "startOffset" in value
    return "start" in value and "end" in value and not is_in_text


def _is_about_whole(result: Result) -> bool:
    return result.value.keys().isdisjoint(("start", "x", "ranges")) and bool(_labels(result))


def _labels(result: Result) -> list[Any]:
    for key in _LABEL_KEYS:
        if isinstance(listed_labels := result.value.get(key), list):
            # A taxonomy gives the path to each label.
            ends = [x[-1] if isinstance(x, list) and x else x for x in listed_labels]
            return [each for each in ends if isinstance(each, str | int | float)]
    return []


def _rank(result: Result) -> int:
    ranks = (at for at, key in enumerate(_LABEL_KEYS) if result.value.get(key))
    return next(ranks, len(_LABEL_KEYS))


def _regions(submission: Submission, wanted: set[str]) -> Iterator[Record]:
    """Yield each region once, with what further controls say of it as extras."""
    regions: dict[tuple[Any, ...], list[Result]] = {}
    repeats: dict[tuple[Any, ...], int] = {}
    for result in filter(_is_region, submission.results):
        place = (result.region, *(str(result.value.get(x)) for x in ("start", "end", "channel")))
        # One control's two results at the same place are two regions.
        count = repeats[result.control, place] = repeats.get((result.control, place), 0) + 1
        regions.setdefault((place, count), []).append(result)
    for results in regions.values():
        if not (own := [result for result in results if result.control in wanted]):
            continue
        main = min(own, key=_rank)
        record = _record(submission, main, _labels(main))
        record |= {key: main.value[key] for key in ("start", "end", "channel") if key in main.value}
        remarks = {x.control: _remark(x) for x in results if x is not main}
        yield submission.line, with_extras(record, remarks)


def _remark(result: Result) -> Any:
    if labels := _labels(result):
        return ", ".join(map(str, labels))
    return result.value.get("rating", result.value.get("number"))


def _record(submission: Submission, result: Result, label: Any) -> dict[str, Any]:
    return {
        "file": submission.file,
        "label": label,
        "score": result.score,
        "tier": result.control,
        "annotator": submission.authors[0] if submission.authors else None,
    }
