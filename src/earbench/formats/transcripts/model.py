"""What is read from a file of transcripts, and the names that tables and manifests give it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from earbench.errors import EarbenchError, suggest

# The names of each field, best first, as `key_of` spells them.
FIELD_NAMES = {
    "text": (
        "text", "sentence", "transcript", "transcription", "normalizedtext", "words", "wrd",
        "reference", "ref", "hypothesis", "hyp", "prediction", "predtext",
    ),
    "file": (
        "audiofilepath", "audiopath", "audiofile", "audiofilename", "wavfilename", "wavpath",
        "filepath", "filename", "path", "file", "audio", "wav", "recording", "source",
    ),
    "id": ("id", "uttid", "utteranceid", "utt", "utterance", "key", "audioid", "name"),
    "speaker": ("clientid", "speaker", "speakerid", "spkid", "spk"),
}  # fmt: skip
# A recogniser may copy a manifest, truth and all, and add what it heard under one of these.
HEARD_NAMES = ("predtext", "prediction", "predictedtext", "hypothesis", "hyp", "pred")


class Utterance(NamedTuple):
    """The words of one recording, or of one part of it."""

    # An id, or the path of the recording.
    name: str
    text: str
    speaker: str | None = None
    # The recording, if that is not `name`, and the start and end of the part. The end may be inf.
    audio: str | None = None
    excerpt: tuple[float, float] | None = None
    # An id that it has beside its path.
    alias: str | None = None


@dataclass(frozen=True)
class Transcripts:
    """The utterances of one file. A whole transcript is one, named after the file."""

    utterances: Sequence[Utterance]
    format: str
    is_listing: bool
    notes: Sequence[str] = ()


def check_columns(columns: Mapping[str, str] | None) -> dict[str, str]:
    """Refuse a key of `columns` that is no field of a transcript."""
    checked = {field.casefold(): str(name) for field, name in (columns or {}).items()}
    for field in checked:
        if field not in FIELD_NAMES:
            raise EarbenchError(
                f"columns: a transcript has no field {field!r}. {suggest(field, FIELD_NAMES)}"
            )
    return checked


def require_distinct(utterances: Sequence[Utterance], lines: Sequence[int], name: str) -> None:
    """Refuse a file that gives two transcripts one name."""
    if len({utterance.name for utterance in utterances}) == len(utterances):
        return
    first_line: dict[str, int] = {}
    for utterance, line in zip(utterances, lines, strict=True):
        if utterance.name in first_line:
            raise EarbenchError(
                f"{name}, line {line}: {utterance.name!r} is also on line "
                f"{first_line[utterance.name]}. Give each recording one line."
            )
        first_line[utterance.name] = line
