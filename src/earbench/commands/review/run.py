"""`earbench review`: open a table of detections, or a run, for a listener."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from earbench.commands.calibrate.population import RANK_COLUMNS
from earbench.commands.calibrate.thresholds import Rule
from earbench.commands.compare.sides import find_run, tools_of
from earbench.commands.review.corrections import Corrections
from earbench.commands.review.session import Session
from earbench.commands.review.verdict_file import VerdictFile
from earbench.commands.score.cases import find_audio
from earbench.commands.score.inputs import read_as_one_table
from earbench.core.events import Events
from earbench.errors import EarbenchError, some, suggest
from earbench.runs import CLEAN, Cases, Run
from earbench.runs.events import detections_of, mistakes_of
from earbench.support.lock import RunLock

_USUAL_PER_LABEL = 100


@dataclass(frozen=True)
class ReviewOptions:
    """The options of `earbench review`. Each is the flag of the same name."""

    source: str
    _: KW_ONLY
    audio: Path | None = None
    verdicts: Path = Path("verdicts.csv")
    per_label: int | None = None
    precision: float | None = None
    probability: float | None = None
    tool: str | None = None
    listener: str = ""
    columns: Mapping[str, str] | None = None
    seed: int = 0


@contextmanager
def open_review(options: ReviewOptions, warn: Callable[[str], None]) -> Iterator[Session]:
    """Read what is to be reviewed, and keep others from the file of verdicts meanwhile."""
    path = options.verdicts.absolute()
    if path.resolve() == Path(options.source).resolve():
        raise EarbenchError(f"{path} holds the detections. Give the verdicts a file of their own.")
    if path.suffix.lower() != ".csv" or not os.access(path.parent, os.W_OK):
        raise EarbenchError(f"--verdicts {path}: give a .csv file in a folder that can be written.")
    try:
        lock = RunLock(path.with_name(f".{path.name}.lock"))
    except BlockingIOError:
        raise EarbenchError(
            f"Another review is writing {path}. Give each listener --verdicts FILE."
        ) from None
    except OSError as error:
        raise EarbenchError(f"{path}: {error.strerror}. Choose another --verdicts.") from error
    try:
        yield _session(options, VerdictFile(path), warn)
    finally:
        lock.release()


def _session(options: ReviewOptions, verdicts: VerdictFile, warn: Callable[[str], None]) -> Session:
    rule = Rule(options.precision, options.probability)
    corrections = None
    audio: Mapping[str, Path] = {}
    if _is_table(options.source):
        events = _read_table(options, warn)
    else:
        cases = _cases_of(find_run(options.source), options.tool)
        audio = {
            file: Path(x) for file, x in cases.values("file", "audio.path") if Path(x).is_file()
        }
        if any(hit is not None for (hit,) in cases.values("marks.hit")):
            tables = {
                file: list(map(Path, x or ())) for file, x in cases.values("file", "label_files")
            }
            events, corrections = mistakes_of(cases), Corrections(tables, verdicts)
        else:
            events = detections_of(cases)
    if not len(events):
        raise EarbenchError(
            f"{options.source} has no {'mistakes' if corrections else 'detections'}."
        )
    names = list(dict.fromkeys(events.file.tolist()))
    audio = find_audio(options.audio, names) if options.audio else audio
    if lacking := [name for name in names if name not in audio]:
        if len(lacking) == len(names):
            raise EarbenchError(f"Give the folder of {some(lacking, 3)} and the rest as --audio.")
        warn(f"{len(lacking):,} recordings were not found, and are not heard: {some(lacking)}.")
    return Session(
        events,
        audio,
        verdicts,
        rule=None if corrections else rule,
        per_label=options.per_label or (None if corrections else _USUAL_PER_LABEL),
        seed=options.seed,
        listener=options.listener,
        after_verdict=corrections.update if corrections else None,
    )


def _is_table(source: str) -> bool:
    path = Path(source)
    if path.suffix.lower() == ".json" and path.is_file():
        with path.open("rb") as file:
            return b'"format_version"' not in file.read(100)
    return path.exists() or bool(path.suffix)


def _read_table(options: ReviewOptions, warn: Callable[[str], None]) -> Events:
    if not options.audio:
        raise EarbenchError("Give the folder of the recordings as --audio.")
    path = Path(options.source)
    read = read_as_one_table(path, options.columns or {}, [options.verdicts], is_truth=False)
    for note in read.notes:
        warn(note)
    if not read.events.extra.keys().isdisjoint(RANK_COLUMNS):
        # Its rows would be taken for all the detections, and `calibrate` would weigh them wrongly.
        raise EarbenchError(
            f"{path} holds another review's verdicts. To hear the same sample, review the "
            "detections again with the same --seed and a --verdicts FILE of your own. If that file "
            "lies among the detections, move it out."
        )
    return read.events


def _cases_of(run: Run, tool: str | None) -> Cases:
    """Return one tool's cases on the recordings as they are."""
    tools = tools_of(run)
    if tool not in tools and (tool or len(tools) > 1):
        raise EarbenchError(
            f"Choose one of the run's tools with --tool. {suggest(tool or '', tools)}"
        )
    return run.cases.where(tool=tool or next(iter(tools), ""), condition=CLEAN)
