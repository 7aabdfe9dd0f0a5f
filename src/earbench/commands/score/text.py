"""`earbench score --mode text`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from pathlib import Path
from typing import Any

from earbench.audio import AUDIO_SUFFIXES
from earbench.commands.score.inputs import absolute, tool_names
from earbench.commands.shared.options import StrPath
from earbench.commands.shared.slicing import measure_slices, slices_of
from earbench.core.details.transcripts import AlignedUtterance, Alignments
from earbench.core.events import Indices
from earbench.core.measurements import Detail, Measurement, Where
from earbench.errors import EarbenchError, some
from earbench.formats import join_recordings
from earbench.formats.fields.columns import split_column_options
from earbench.formats.transcripts.joining import join_utterances
from earbench.formats.transcripts.model import Utterance, check_columns
from earbench.formats.transcripts.reading import find_transcript_files, read_transcripts
from earbench.runs import Run, RunStore, new_run
from earbench.scoring.text.alignment import Counts, Mistake, align, count_errors, require_alignable
from earbench.scoring.text.figures import choose_sampled, measure_transcripts
from earbench.scoring.text.normalising import normalizer
from earbench.support.cache import data_digest
from earbench.support.folders import files_under

_MOST_ALIGNED = 50


@dataclass
class _Side:
    utterances: list[Utterance] = field(default_factory=list)
    # Whether it is one file with the words of one recording, and so has no names to go by.
    is_lone: bool = False
    notes: list[str] = field(default_factory=list)


def score_text(
    truth: StrPath,
    estimates: Sequence[StrPath],
    *,
    normalize: str = "basic",
    intervals_by: str | None = None,
    audio: StrPath | None = None,
    by: Sequence[str] = (),
    metadata: Any = None,
    column: Sequence[str] = (),
    truth_column: Sequence[str] = (),
    estimate_column: Sequence[str] = (),
    seed: int = 0,
    command: Sequence[str] = (),
) -> Run:
    """Score what each recogniser heard against what was said; save the run and return it.

    >>> score_text("said.txt", ["heard.txt"]).measurements[0].value
    0.25

    Args:
        truth: The transcripts: a file or a folder.
        estimates: A file or a folder for each recogniser.
        normalize: How both sides are normalised: "basic", "english" or "none".
        intervals_by: "recording" or "speaker". The default is by speaker, if there are several.
        audio: The folder of the recordings, for the report's players.
        by: Also give the figures for each value of these, such as "folder".
        metadata: A table of what is known of each recording, or a DataFrame.
        column: Names of columns that are not recognised, each as "FIELD=NAME".
        truth_column: The same, for the truth alone.
        estimate_column: The same, for the estimates alone.
        seed: Recorded with the run.
        command: The command line that repeats the run, for the record.
    """
    normalize = normalize.lower()
    spell, paths = normalizer(normalize), [Path(x) for x in estimates]
    others = [absolute(Path(x)) for x in (truth, *estimates)]
    columns = [
        check_columns(split_column_options(column) | split_column_options(own))
        for own in (truth_column, estimate_column)
    ]
    # One file that is set against a folder of many must list them by name.
    has_ids = True if any(x.is_dir() and len(find_transcript_files(x)) > 1 for x in paths) else None
    true = _read(Path(truth), columns[0], others, is_heard=False, has_ids=has_ids)
    if not true.utterances:
        raise EarbenchError(f"{truth}: there are no transcripts here. Check the path.")
    names, speakers = [x.name for x in true.utterances], [x.speaker for x in true.utterances]
    said = [spell(utterance.text) for utterance in true.utterances]
    require_alignable(max(said, key=len), f"A transcript in {truth}")
    sampled, digest = choose_sampled(speakers, intervals_by), data_digest(sorted(said))
    settings: dict[str, object] = {"mode": "text", "truth": str(others[0]), "seed": seed}
    settings |= {"estimates": list(map(str, others[1:])), "data": digest, "true_events": digest}
    settings["rules"] = {"": {"mode": "text", "normalize": normalize, "intervals_by": sampled}}
    run = new_run("score", str(others[0]), settings, command)
    run.warnings += true.notes
    recordings = [utterance.audio or utterance.name for utterance in true.utterances]
    slices = slices_of(recordings, by, metadata, audio, run.warnings)
    for tool, path in zip(tool_names(paths), paths, strict=True):
        # With None, the file's own lines decide whether they begin with ids.
        has_ids = None
        if true.is_lone:
            has_ids = False
        elif len(names) > 1:
            has_ids = True
        side = _read(path, columns[1], others, is_heard=True, has_ids=has_ids)
        heard = [spell(text) for text in _heard_in_order(true, side, tool, run.warnings)]
        require_alignable(max(heard, key=len), f"A transcript in {path}")
        mistakes: list[Mistake] = []
        counts = [count_errors(x, y, mistakes) for x, y in zip(said, heard, strict=True)]
        where = {"tool": tool}
        run.add(
            measure_transcripts(
                counts, names, speakers, Counter(mistakes), where, sampled, normalize
            )
        )

        def of_slice(
            positions: Indices, place: Where, counts: list[Counts] = counts
        ) -> list[Measurement | Detail]:
            chosen = positions.tolist()
            return measure_transcripts(
                [counts[at] for at in chosen],
                [names[at] for at in chosen],
                [speakers[at] for at in chosen],
                Counter(),
                place,
                sampled,
                normalize,
            )

        run.add(measure_slices(slices, recordings, where, of_slice))
        run.add([_worst(true.utterances, said, heard, counts, audio).at(where)])
    RunStore().save(run)
    return run


def _read(
    path: Path,
    columns: Mapping[str, str],
    others: list[Path],
    *,
    is_heard: bool,
    has_ids: bool | None,
) -> _Side:
    if not path.is_dir():
        read = read_transcripts(path, columns=columns, is_heard=is_heard, has_ids=has_ids)
        utterances = (
            [*read.utterances] if read.is_listing else [read.utterances[0]._replace(name=path.stem)]
        )
        return _Side(utterances, not read.is_listing, [*read.notes])
    root, side = absolute(path), _Side()
    inner = [other for other in others if other != root and other.is_relative_to(root)]
    files = [x for x in find_transcript_files(root) if not any(map(x.is_relative_to, inner))]
    for file in files:
        has_ids = None if len(files) == 1 else False
        read = read_transcripts(file, columns=columns, is_heard=is_heard, has_ids=has_ids)
        side.notes += read.notes
        side.utterances += (
            x._replace(name=x.name.removeprefix(f"{root}/")) for x in read.utterances
        )
    if twice := [x for x, count in Counter(x.name for x in side.utterances).items() if count > 1]:
        raise EarbenchError(f"{path}: several files have transcripts of {some(twice)}. Name one.")
    return side


def _heard_in_order(true: _Side, heard: _Side, tool: str, warnings: list[str]) -> list[str]:
    """Return what was heard of each true utterance. What has no output was heard as nothing."""
    warnings += heard.notes
    if len(true.utterances) == len(heard.utterances) == 1 and (true.is_lone or heard.is_lone):
        return [heard.utterances[0].text]
    found = join_utterances(true.utterances, heard.utterances)
    if heard.utterances and not found:
        raise EarbenchError(
            f"{tool} is about {some((x.name for x in heard.utterances), 3)}, but the truth is "
            f"about {some((x.name for x in true.utterances), 3)}. Name the recordings alike."
        )
    if lacking := [x.name for x in true.utterances if x.name not in found]:
        warnings.append(
            f"{tool}: {len(lacking):,} of {len(true.utterances):,} recordings have no output, so "
            f"their words count as deleted: {some(lacking)}."
        )
    if extra := len(heard.utterances) - len(found):
        warnings.append(
            f"{tool}: {extra:,} of its recordings are not in the truth, and are left out."
        )
    return [found[x.name].text if x.name in found else "" for x in true.utterances]


def _worst(
    true: list[Utterance],
    said: list[str],
    heard: list[str],
    counts: list[Counts],
    audio: StrPath | None,
) -> Alignments:
    places = nlargest(_MOST_ALIGNED, range(len(counts)), key=lambda at: counts[at].errors)
    recordings = {at: true[at].audio or true[at].name for at in places}
    files = map(str, files_under(absolute(Path(audio)), AUDIO_SUFFIXES)) if audio else ()
    paths = join_recordings(files, dict.fromkeys(recordings.values())) if audio else {}
    worst = [
        AlignedUtterance(
            true[at].name,
            counts[at].words,
            counts[at].errors,
            align(said[at], heard[at]),
            paths.get(recordings[at]),
            (true[at].excerpt or [0])[0],
        )
        for at in places
    ]
    return Alignments(worst, len(counts))
