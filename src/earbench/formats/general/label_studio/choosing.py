"""Choosing whose submission counts for each recording, so that no sound is labelled twice."""

from collections import defaultdict

from earbench.errors import EarbenchError, some
from earbench.formats.fields.columns import how_to_name
from earbench.formats.fields.tiers import EVERY, listed
from earbench.formats.general.label_studio.submissions import Submission

_PREDICTIONS = "predictions"


def choose_submissions(
    submissions: list[Submission], annotator: str | None, name: str, notes: list[str]
) -> list[Submission]:
    """Return at least one submission, and only one for a recording unless the user asks for all."""
    done = [each for each in submissions if each.is_done]
    if not done:
        raise EarbenchError(f"{name}: no task has been annotated. Submit some, and export again.")
    people = [each for each in done if not each.is_prediction]
    if annotator == _PREDICTIONS:
        fitting = [each for each in done if each.is_prediction]
    elif annotator in (None, EVERY):
        fitting = people or done
        if not people:
            notes.append("no task has been annotated, so the predictions were read.")
    else:
        fitting = [each for each in people if annotator in each.authors]
        fitting = fitting or [each for each in done if annotator in each.authors]
    if not fitting:
        authors = _authors(done)
        raise EarbenchError(f"{name}: nothing is by {annotator!r}. It has work by {authors}.")

    by_file: dict[str, list[Submission]] = defaultdict(list)
    for each in fitting:
        by_file[each.file].append(each)
    if left_out := list(dict.fromkeys(x.file for x in submissions if x.file not in by_file)):
        notes.append(
            f"{len(left_out):,} of its recordings were skipped or not annotated"
            f"{f' by {annotator}' if annotator not in (None, EVERY) else ''}, and are left out: "
            f"{some(left_out, 3)}."
        )
    if annotator == EVERY:
        return fitting
    revised: list[str] = []
    chosen = [_choose_one(submissions, name, revised) for submissions in by_file.values()]
    if revised:
        notes.append(f"one annotator labelled {some(revised, 3)} twice. The later work was read.")
    return chosen


def _choose_one(submissions: list[Submission], name: str, revised: list[str]) -> Submission:
    submissions = [each for each in submissions if each.is_ground_truth] or submissions
    first = submissions[0]
    if len(submissions) == 1:
        return first
    if len({tuple(each.authors) for each in submissions}) > 1:
        example = next(each.authors[0] for each in submissions if each.authors)
        raise EarbenchError(
            f"{name}, line {first.line}: {first.file} was labelled by {_authors(submissions)}, so "
            "its sounds would count more than once. Choose with "
            f"{how_to_name('annotator', example)}. To read them all, give 'annotator=*'."
        )
    if len({each.task for each in submissions}) > 1:
        raise EarbenchError(
            f"{name}, line {first.line}: several tasks are about a recording called {first.file}. "
            f"Remove all but one, or read them all with {how_to_name('annotator', repr(EVERY))}."
        )
    revised.append(first.file)
    return max(reversed(submissions), key=lambda each: each.updated)


def _authors(submissions: list[Submission]) -> str:
    return listed([each.authors[0] if each.authors else "(no name)" for each in submissions])
