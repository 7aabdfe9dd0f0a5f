"""`batch --resume` goes on only with the data and the programs that the run began with."""

import os
from pathlib import Path

import pytest
from batch_kit import (
    classifier_spec,
    has_overlapped,
    write_items,
    write_script,
    write_spec,
)

from earbench import run_batch

COPY = {
    "commands": ["cp {input_files.x} {output_files.y}"],
    "output_files": {"y": {"location": "{TGTDIR}/y"}},
}


def edit(path):
    """Change a file, but neither its size nor its mtime."""
    before, content = path.stat(), path.read_bytes()
    path.write_bytes(bytes([content[0] ^ 1]) + content[1:])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("change", "is_resumed"),
    [
        (Path.touch, True),
        (edit, False),
        (Path.unlink, False),
        (lambda item: item.with_name("new.txt").write_bytes(item.read_bytes()), False),
        (lambda item: item.rename(item.parents[1] / "class 7" / "moved.txt"), False),
    ],
)
def test_a_changed_data_set_is_not_resumed(tmp_path, change, is_resumed):
    item, *_ = write_items(tmp_path / "data", 8)
    spec = classifier_spec(tmp_path, 2, "[ $INDEX = 0 ] || exit 1")
    first = run_batch(spec)
    assert has_overlapped(first)
    change(Path(item))
    assert (run_batch(spec, resume=True).id == first.id) == is_resumed


@pytest.mark.parametrize("changed", [None, "lib/inner.sh", "in/0.bin", "far/item.bin", "made.txt"])
def test_scripts_and_what_they_read_are_checked_and_what_they_write_is_not(
    tmp_path, monkeypatch, changed
):
    monkeypatch.chdir(tmp_path)
    for name in ("lib/inner.sh", "in/0.bin", "in/1.bin", "far/item.bin", "kept/0", "kept/1"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("true\n")
    Path("items.txt").write_text("far/item.bin\n")
    write_script(tmp_path / "judge", "sh lib/inner.sh; cp $2 $3; [ $1 = 0 ]")
    test = COPY | {
        "input_files": {"x": {"location": "in/{INDEX}.bin"}},
        "postprocess": ["./judge {INDEX} {output_files.y} kept/{INDEX}"],
    }
    spec = write_spec(tmp_path, test, repeat=2, preprocess=["cp items.txt made.txt"])
    first = run_batch(spec)
    assert not any("changed" in warning for warning in first.warnings)
    if changed:
        edit(Path(changed))
    assert (run_batch(spec, resume=True).id == first.id) == (changed is None)


def test_scripts_that_share_a_file_that_no_command_names_get_their_own_batch(tmp_path):
    shared = tmp_path / "far" / "label"
    shared.parent.mkdir()
    prepare = write_script(tmp_path / "prepare", f"echo $1 | tee $2 > {shared}")
    judge = write_script(tmp_path / "judge", f"cmp $1 {shared}")
    test = COPY | {
        "input_files": {"x": {"location": "{HOSTDIR}/x"}},
        "preprocess": [f"{prepare} {{INDEX}} {{input_files.x}}"],
        "postprocess": [f"{judge} {{output_files.y}}"],
    }
    run = run_batch(write_spec(tmp_path, test, repeat=4))
    assert (run.exit_code, has_overlapped(run)) == (0, False)
