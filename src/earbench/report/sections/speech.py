"""A recogniser's commonest confusions and worst utterances, and a diarizer's timelines."""

from collections.abc import Iterator
from functools import partial

from matplotlib.axes import Axes

from earbench.core.details.transcripts import Alignments, Timeline, Timelines
from earbench.core.subjects import group_by_subject
from earbench.report import words
from earbench.report.blocks import Block, Chart, Section, Sound, Words
from earbench.report.tables import word_confusion_table
from earbench.runs import Run

ORDER = 35
_MOST_ROWS = 12
_OTHERS = "(others)"


def sections(run: Run) -> Iterator[Section]:
    """Yield a section for each tool that hears words or speakers, on clean audio."""
    for subject in group_by_subject(run.measurements, run.details):
        if not subject.is_clean:
            continue
        name = words.subject_title(subject.where)
        blocks: list[Block] = [*filter(None, [word_confusion_table(subject)])]
        if alignments := Alignments.first(subject.details):
            blocks.append(
                f"The {len(alignments.worst):,} of {words.plural(alignments.total, 'recording')} "
                "with the most errors. Lost words are struck through, and others are underlined."
            )
            for one in alignments.worst:
                title = f"{one.name}: {words.word_errors(one.errors, one.words)}"
                blocks.append(
                    Words(
                        title,
                        one.alignment,
                        Sound(one.name, one.audio, one.start) if one.audio else None,
                    )
                )
        yield Section(f"Words of {name}", blocks)
        if timelines := Timelines.first(subject.details):
            yield Section(f"Speakers of {name}", [_chart(x) for x in timelines.worst])


def _chart(timeline: Timeline) -> Chart:
    speakers = list(dict.fromkeys(turn.speaker for turn in (*timeline.truth, *timeline.found)))
    rows = speakers if len(speakers) <= _MOST_ROWS else [*speakers[: _MOST_ROWS - 1], _OTHERS]
    description = (
        f"DER {words.number(timeline.der)}. Each true speaker's turns are above those of the found "
        "speaker who is mapped to them."
    )
    size = 10.4, 1.3 + 0.4 * len(rows)
    return Chart(f"Timelines of {timeline.name}", partial(_draw, timeline, rows), description, size)


def _draw(timeline: Timeline, rows: list[str], axes: Axes) -> None:
    sides = ("truth", timeline.truth, -0.38, "C0"), ("found", timeline.found, 0.02, "C1")
    for side, turns, offset, colour in sides:
        for row, name in enumerate(rows):
            own = (
                x for x in turns if x.speaker == name or (name == _OTHERS and x.speaker not in rows)
            )
            bars = [(x.start, x.end - x.start) for x in own]
            axes.broken_barh(
                bars, (row + offset, 0.36), color=colour, linewidth=0, label=None if row else side
            )
    axes.set_yticks(range(len(rows)), [words.printable(words.shortened(x, 24)) for x in rows])
    axes.set(xlabel="time (s)", ylim=(max(len(rows), 1) - 0.5, -0.5))
    axes.grid(axis="y", visible=False)
