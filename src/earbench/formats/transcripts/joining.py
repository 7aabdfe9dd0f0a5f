"""Joining what was heard to what was said, by name and never by order."""

from collections.abc import Sequence

from earbench.errors import EarbenchError
from earbench.formats.corpus.joining import join_recordings
from earbench.formats.transcripts.model import Utterance


def join_utterances(true: Sequence[Utterance], heard: Sequence[Utterance]) -> dict[str, Utterance]:
    """Return, by the name of each true utterance, the heard one that is about it, if any is."""
    known = {x.alias: x.name for x in true if x.alias} | {x.name: x.name for x in true}
    found: dict[str, Utterance] = {}
    rest: dict[str, Utterance] = {}

    def add(name: str, utterance: Utterance) -> None:
        if found.setdefault(name, utterance) is not utterance:
            raise EarbenchError(
                f"{found[name].name!r} and {utterance.name!r} are both about {name!r}."
            )

    for utterance in heard:
        if name := known.get(utterance.name) or known.get(utterance.alias or ""):
            add(name, utterance)
        else:
            rest[utterance.name] = utterance
    if rest and len(found) < len(true):
        # Paths may differ in their folders, their endings or their letter case.
        for theirs, ours in join_recordings(
            (x.name for x in true if x.name not in found), rest
        ).items():
            add(ours, rest[theirs])
    return found
