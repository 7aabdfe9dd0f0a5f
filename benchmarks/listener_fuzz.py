"""Fuzz the C listener's index reader, and the search of whatever opens, under the sanitizers.

python benchmarks/listener_fuzz.py [--minutes 5]

It needs clang with libFuzzer and zlib: Debian's libclang-rt-dev and zlib1g-dev.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from earbench.fingerprint.export.folder import SOURCES

TESTS = Path(__file__).parents[1] / "tests"
sys.path.append(str(TESTS))

from synthetic_music import cut, music  # noqa: E402

options = argparse.ArgumentParser(description=__doc__)
options.add_argument("--minutes", type=float, default=5)
arguments = options.parse_args()
with tempfile.TemporaryDirectory() as temporary:
    fuzzer, corpus = Path(temporary, "fuzzer"), Path(temporary, "corpus")
    own = TESTS / "fingerprint" / "export"
    shutil.copytree(own / "version-1", corpus)
    checks = "-fsanitize=fuzzer,address,undefined,float-divide-by-zero -fno-sanitize-recover=all"
    flags = ["-O2", "-g", "-DWITH_LIBFUZZER", *checks.split(), "-I", SOURCES / "listener"]
    files = [own / "fuzz_index.c", *SOURCES.glob("listener/*.c")]
    subprocess.run(["clang", *flags, *files, "-lz", "-o", fuzzer], check=True)
    # The first input holds this piece, so that its mutations reach the code that reports.
    samples = (cut(music(11, 8), 0, 6) * 32767).astype("<i2").tobytes()
    limits = [f"-max_total_time={round(60 * arguments.minutes)}", "-timeout=10", "-verbosity=0"]
    # An input that does harm is saved in the current folder.
    done = subprocess.run([fuzzer, *limits, "-print_final_stats=1", corpus], input=samples)
sys.exit(done.returncode)
