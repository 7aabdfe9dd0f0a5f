"""Label Studio's exports of audio tasks: JSON, JSON-MIN, CSV and TSV.

`exports` reads each of them as submissions, `choosing` picks one submission for each recording, and
`results` turns those into events.
"""

from collections.abc import Mapping
from dataclasses import replace

from earbench.formats.annotations import Annotations
from earbench.formats.fields.known_fields import interpret_known, table_of_records, with_recordings
from earbench.formats.general.label_studio.choosing import choose_submissions
from earbench.formats.general.label_studio.exports import export_kind, read_submissions
from earbench.formats.general.label_studio.results import records_of


def recognises(text: str, name: str) -> bool:
    """Whether the text is one of the exports."""
    return export_kind(text) is not None


def parse(text: str, *, name: str, columns: Mapping[str, str]) -> Annotations:
    """Read the regions, or, if the project has none, the choices about whole recordings."""
    columns = dict(columns)
    submissions = list(read_submissions(text, name, columns.get("file")))
    if columns.get("file") != "none":
        columns.pop("file", None)
    controls = {result.control for each in submissions for result in each.results}
    if columns.get("label") in controls:
        columns["tier"] = columns.pop("label")
    notes: list[str] = []
    chosen = choose_submissions(submissions, columns.get("annotator"), name, notes)
    table = table_of_records(records_of(chosen, columns, name), name)
    kind = "label_studio_predictions" if chosen[0].is_prediction else "label_studio"
    read = interpret_known(table, columns, kind)
    read = replace(read, notes=(*(f"{name}: {note}" for note in notes), *read.notes))
    return with_recordings(read, (each.file for each in chosen), columns)
