"""`earbench batch`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from earbench.cli.shared.flags import PLACEMENT, SEED, keyword_flags, option
from earbench.cli.shared.measuring import View, measure
from earbench.commands.batch.run import run_batch
from earbench.commands.batch.spec.json_files import parse_json

app = typer.Typer()

_SPEC_REFERENCE = """
THE SPEC has a `model` and a list of `tests`. A list of specs has `benchmarks`, which are the paths
of other specs, and `meta`, which holds defaults for their models. A spec may have 10 MB, 10,000
tests and a million batches, and a batch's outputs may have 4 GB.

- The model has `name`, `format`, `files`, `repeat` (the number of batches), `preprocess`,
`postprocess`, `timeout`, `cooldown` (seconds before the next test) and `command_args` (added to
commands that have `{program}`).

- A test has `commands` (or `command`, or `arguments` for `{program}`), `identifier`, `metric`
(`accuracy` makes top-1 the headline), `input_files`, `output_files`, `preprocess`, `postprocess`,
`env`, `timeout`, `statistics`, `cpu-list` and `platform_args.taskset`.

- A file has a `location`, which is a URL, a path relative to the spec or, for an output, a path in
`{TGTDIR}`. It may have a `filename` and an `md5`. A model's file or an input may be a folder, which
is sent without its hidden files.

PLACEHOLDERS are names in braces, in any case. Other braces, such as awk's `{print $1}`, are left
alone. There is no arithmetic.

- `{INDEX}` and `{ID}` are the numbers of the batch and of the test, from 0.

- `{HOSTDIR}` and `{TEMPDIR}` are folders on the host that all batches share. They are deleted when
the run is complete. `{TGTDIR}` is the batch's folder on the target, where its commands run.

- `{files.x}`, `{input_files.x}` and `{output_files.x}` are a file's path on the target in
`commands`, and its path on the host elsewhere.

- `{program}` is the program, `{BUILDDIR}` its folder on the host, and `{DEVICEHASH}` the device's
name. `{SPECDIR}` is the spec's folder, and `{HOSTPYTHON}` is earbench's Python.

- `{FAIPEPROOT}` is FAI-PEP's folder. Give it in --string_map to use scripts that are not built in.

- `{env:NAME}` is an environment variable, whose value is never recorded.

- Any other name is looked up in --string_map, then in the test, then in the model. A value from
--string_map stays one word, so give a list for several words. Inside `sh -c '...'` the shell reads
the value again, so pass it as an argument there.

BUILT-IN STEPS work on lists whose rows are `class,label,path`. Three of FAI-PEP's scripts, with
their own flags, are other names for them.

- `earbench:list --folder F --output LIST` (imagenet_test_map.py) lists a folder that has a
subfolder for each class. `--classes` names a file with a `folder,label` row for each score, in
order; the default is the sorted folders. `--limit` and `--limit-per-category` shorten the list,
`--shuffle` mixes it by --seed, and `--paths` writes a second list with only the paths.

- `earbench:cut --labels LIST --output PART` writes this batch's rows. Each row is in one batch.
`--size` sets the rows in a batch, and `repeat` is then only an upper limit. `--paths` writes their
paths, and `--files` puts the items in a folder in `{HOSTDIR}`.

- `earbench:compare --scores FILE --labels PART` (classification_compare.py) ranks each item's class
among its scores. A tie goes to the lower class, and NaN is wrong. `--top` adds a top-K figure,
`--name` names the model, and `--output` saves the result.

- `earbench:pool --folder F --prefix PREFIX` (aggregate_classification_results.py) pools the saved
results `PREFIX_INDEX.txt` into FAI-PEP's figures, such as `NAME total_percent_of_top1_corrects`.
`--output` saves them.
"""


@app.command(epilog=_SPEC_REFERENCE)
@keyword_flags(
    run_batch,
    targets=PLACEMENT["targets"],
    shard=option("--shard", "Give each batch to the first free target, and pool the results."),
    batch_mb=option(
        "--batch-mb MB",
        "Refuse a batch that needs more space than this on a target. A higher `repeat` makes "
        "batches smaller.  [default: half of its free space]",
    ),
    platforms=option(
        "--platforms --platform LIST",
        "Without --target, `android` runs on every adb device and `host` on this machine. "
        "A suffix such as /with_host is ignored.",
    ),
    model_cache=option(
        "--model_cache --model-cache DIR",
        "The folder for downloads. One without an `md5` is fetched again when its server has "
        "another version. A file that you copy there as FORMAT/NAME/FILENAME, or as FILENAME if it "
        "has an `md5`, is used instead.  [default: .earbench/models]",
    ),
    root_model_dir=option(
        "--root_model_dir --root-model-dir DIR", "The folder for locations that start with //."
    ),
    timeout_s=option(
        "--timeout SECONDS",
        "The time limit of each command. On the target, the test's or model's `timeout` wins.",
    ),
    overlap=option(
        "--overlap/--no-overlap",
        "Prepare a batch while another runs.  [default: only with built-in steps]",
    ),
    resume=option("--resume", "Run only the batches that the last run did not finish."),
    seed=SEED,
)
def batch(
    context: typer.Context,
    spec: Annotated[
        Path | None,
        typer.Argument(metavar="SPEC", help="A spec, or a list of specs, in FAI-PEP's JSON."),
    ] = None,
    benchmark_file: Annotated[
        Path | None,
        option("-b --benchmark_file --benchmark-file SPEC", "FAI-PEP's way to give SPEC."),
    ] = None,
    string_map: Annotated[
        str | None,
        option(
            "--string_map --string-map JSON",
            "Values for placeholders. They replace the spec's fields of the same name.",
        ),
    ] = None,
    program: Annotated[
        str | None,
        option(
            "--program PATH",
            "What {program} is: a file that is sent once, or a program that the target has.",
        ),
    ] = None,
    host_program: Annotated[
        list[str] | None,
        option("--host-program NAME=PATH", "What {NAME} is on this machine. Repeatable."),
    ] = None,
    *,
    view: View,
    **keywords: Any,
) -> None:
    """Run a FAI-PEP spec in mini-batches, on this machine or on devices.

    A spec runs programs, like a Makefile: read one before you run it.
    """
    chosen = spec or benchmark_file
    if not chosen or (spec and benchmark_file):
        context.fail("Give one spec: earbench batch SPEC, or earbench batch -b SPEC.")
    programs = {}
    for pair in host_program or ():
        name, _, path = pair.partition("=")
        if not name or not path or name in programs:
            context.fail(f"--host-program: write NAME=PATH, once for each name, not {pair!r}.")
        programs[name] = path
    if string_map:
        keywords["string_map"] = parse_json(string_map, "--string_map")
    keywords |= {"program": program, "host_programs": programs}
    view.require_writable()
    view.finish(measure(run_batch, chosen, counted="Batches", **keywords))
