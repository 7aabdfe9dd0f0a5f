"""The listener on an emulated Cortex-M4, and the README's example of firmware."""

import re
import subprocess

import pytest
from exported_kit import NAMES, broadcast, lines, listen, make, pcm, require
from synthetic_music import cut, music

pytestmark = pytest.mark.slow

BOARD = """
#include <stdint.h>
#include <stdio.h>

void start_listening(void);
void on_samples(const int16_t *samples, size_t count);
void show(const char *text) { puts(text); }

int main(void) {
    int16_t samples[160];
    start_listening();
    for (size_t count; (count = fread(samples, 2, 160, stdin));) on_samples(samples, count);
    return 0;
}
"""


def test_a_cortex_m4_gives_the_hosts_matches_within_its_budgets(kit, tmp_path):
    require("clang", "ld.lld", "qemu-system-arm")
    (tmp_path / "a, b.raw").write_bytes(broadcast())
    done = make(kit, "emulate", f"SAMPLES={tmp_path / 'a, b.raw'}")
    assert len(lines(done.stdout)) == 2
    assert lines(done.stdout) == listen(kit, broadcast())
    figures = {name: int(value) for name, value in re.findall(r"(?m)^(\w+): (\d+)$", done.stderr)}
    assert 50_000 < figures["static_ram_bytes"] + figures["stack_bytes"] <= 64_000
    assert 10_000 < figures["flash_bytes"] <= 64_000
    # The emulator counts instructions, so this does not depend on the machine or its load.
    assert 3e6 < figures["instructions_in_worst_second"] <= 20e6


def test_the_readmes_example_works_with_the_index_as_an_array(sources, tmp_path):
    require("cc")
    [example] = re.findall(r"(?s)```c\n(.*?)```", (sources / "README.md").read_text())
    (tmp_path / "example.c").write_text(example)
    (tmp_path / "board.c").write_text(BOARD)
    files = ["example.c", "board.c", sources / "index_array.c", *sources.glob("listener/*.c")]
    flags = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-I", sources / "listener"]
    subprocess.run(["cc", *flags, *files, "-o", "firmware"], cwd=tmp_path, check=True)
    shown = subprocess.check_output([tmp_path / "firmware"], input=pcm(cut(music(1), 5, 11)))
    assert shown.decode() == f"{NAMES[1]}\n"
