"""`earbench score --mode pexeso` and `--mode baf`."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from earbench.commands.score.inputs import absolute, tool_names
from earbench.commands.score.occurrences import Listed, read_occurrences, with_true_names
from earbench.commands.shared.options import StrPath, takes_options
from earbench.errors import EarbenchError
from earbench.formats.fields.columns import how_to_name, parse_column_options
from earbench.formats.tables.numbers import parse_number
from earbench.runs import Run, RunStore, new_run
from earbench.scoring.fingerprinting.baf import measure_baf
from earbench.scoring.fingerprinting.pairs import Pair, pairs_of
from earbench.scoring.fingerprinting.pexeso import measure_pexeso
from earbench.support.cache import data_digest


@dataclass(frozen=True)
class BenchmarkOptions:
    """The options of both modes.

    Attributes:
        truth: The benchmark's annotations.
        estimates: A file of matches for each tool: the benchmark's, or from `fingerprint query`.
        threshold: Leave out the matches that score less.
        column: Names of columns that are not recognised, each as "FIELD=NAME". For BAF,
            "annotator=majority" or "annotator=single" adds the rows that fewer people marked.
        truth_column: The same, for the truth alone.
        estimate_column: The same, for the estimates alone.
        seed: Recorded with the run.
        command: The command line that repeats the run, for the record.
    """

    truth: StrPath
    estimates: Sequence[StrPath]
    _: KW_ONLY
    threshold: float | str | None = None
    column: Sequence[str] = ()
    truth_column: Sequence[str] = ()
    estimate_column: Sequence[str] = ()
    seed: int = 0
    command: Sequence[str] = ()


@takes_options(BenchmarkOptions)
def score_pexeso(options: BenchmarkOptions) -> Run:
    """Score matches as Pexeso's benchmark toolkit does; save the run and return it.

    >>> round(score_pexeso("annotations.csv", ["matches.csv"]).measurements[0].value, 3)
    0.592
    """
    run, true = _start("pexeso", options)
    truth_is_timed = _is_timed(true, run.warnings)
    for tool, found, pairs in _each_tool("pexeso", options, true, run):
        is_timed = truth_is_timed and _is_timed(found, run.warnings)
        run.add(measure_pexeso(pairs, true.queries, {"tool": tool}, is_timed=is_timed))
    RunStore().save(run)
    return run


@takes_options(BenchmarkOptions)
def score_baf(options: BenchmarkOptions) -> Run:
    """Score matches as the scorer of the BAF data set does; save the run and return it.

    >>> round(score_baf("annotations.csv", ["matches.csv"]).measurements[0].value, 3)
    0.558
    """
    run, true = _start("baf", options)
    _require_query_times(true)
    for tool, found, pairs in _each_tool("baf", options, true, run):
        _require_query_times(found)
        run.add(measure_baf(pairs, true.queries, {"tool": tool}))
    RunStore().save(run)
    return run


def _start(mode: str, options: BenchmarkOptions) -> tuple[Run, Listed]:
    """Read the truth, and begin the record."""
    if not options.estimates:
        raise EarbenchError("There is nothing to score. Give one estimate or more.")
    columns = _columns(options.column, options.truth_column)
    true = read_occurrences(Path(options.truth), columns, in_full=mode == "pexeso")
    if not true.rows:
        problem = f"{true.path}: there is no annotation to score against."
        raise EarbenchError(" ".join([problem, *true.notes]))
    digest = data_digest(sorted(map(repr, true.rows)))[:16]
    settings = {
        "mode": mode,
        "truth": str(absolute(true.path)),
        "estimates": [str(absolute(Path(path))) for path in options.estimates],
        "threshold": _threshold(options.threshold),
        "truth_columns": columns,
        "estimate_columns": _columns(options.column, options.estimate_column),
        "seed": options.seed,
        "data": digest,
        "true_events": digest,
        "rules": {"": {"mode": mode}},
    }
    run = new_run("score", str(absolute(true.path)), settings, options.command)
    run.warnings += true.notes
    return run, true


def _each_tool(
    mode: str, options: BenchmarkOptions, true: Listed, run: Run
) -> Iterator[tuple[str, Listed, list[Pair]]]:
    paths = [Path(path) for path in options.estimates]
    columns = _columns(options.column, options.estimate_column)
    threshold = _threshold(options.threshold)
    for tool, path in zip(tool_names(paths), paths, strict=True):
        found = read_occurrences(path, columns, threshold=threshold, in_full=mode == "pexeso")
        run.warnings += found.notes
        if not found.rows:
            run.warnings.append(f"{path} has no match to score, so everything is missed.")
        yield tool, found, pairs_of(true.rows, with_true_names(found, true, run.warnings))


def _columns(shared: Sequence[str], own: Sequence[str]) -> dict[str, str]:
    return {**parse_column_options(list(shared)), **parse_column_options(list(own))}


def _threshold(given: float | str | None) -> float | None:
    if given is None:
        return None
    try:
        return parse_number(str(given))
    except ValueError:
        raise EarbenchError(f"--threshold {given}: in this mode, give one number.") from None


def _is_timed(listed: Listed, warnings: list[str]) -> bool:
    """Say whether every row has its four times, and warn of what the toolkit would not score."""
    spans = [span for row in listed.rows for span in (row.in_query, row.in_reference)]
    for row in listed.rows:
        if not (row.in_query and row.in_reference):
            where = "reference" if row.in_query else "query"
            warnings.append(
                f"{listed.path}: only tracks are scored, since the row of {row.query} and "
                f"{row.reference} lacks its times in the {where}."
            )
            return False
    if any(time % 1 for span in spans if span for time in span):
        warnings.append(
            f"{listed.path}: Pexeso's toolkit takes whole seconds, so starts were rounded down and "
            "ends up, as in its annotations."
        )
    return True


def _require_query_times(listed: Listed) -> None:
    if not all(row.in_query for row in listed.rows):
        raise EarbenchError(
            f"{listed.path}: BAF's metrics need times in the query. Name their columns with "
            f"{how_to_name('start')} and {how_to_name('end')}."
        )
