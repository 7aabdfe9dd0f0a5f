import subprocess
from pathlib import Path

import pytest
from exported_kit import NAMES, make, require
from synthetic_music import RATE, music

from earbench.fingerprint import Index
from earbench.fingerprint.export.folder import write_kit
from earbench.fingerprint.export.index_file import index_file
from earbench.fingerprint.export.tracks import read_tracks


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """An index of three pieces."""
    folder = tmp_path_factory.mktemp("index")
    with Index(folder) as index:
        for seed, name in enumerate(NAMES):
            index.store_samples(name, music(seed), RATE)
    return folder


@pytest.fixture(scope="session")
def sources(stored, tmp_path_factory):
    """A kit of that index. Its names are whole, since one of them has a slash."""
    folder = tmp_path_factory.mktemp("kit")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        write_kit(folder, index_file(read_tracks(stored, full_paths=True)), c_array=True)
    return folder


@pytest.fixture(scope="session")
def kit(sources):
    """The same with `listen` built."""
    require("cc")
    make(sources, "listen")
    return sources


@pytest.fixture(scope="session")
def driver(sources):
    """Run driver.c, under the address and undefined-behaviour sanitizers."""
    require("gcc")
    checks = "-fsanitize=address,undefined,float-cast-overflow,float-divide-by-zero"
    flags = f"-std=c99 -O1 -g1 -Wall -Wextra -Werror {checks} -fno-sanitize-recover=all".split()
    files = [*Path(__file__).parent.glob("*.c"), *sources.glob("listener/*.c")]
    program = sources / "driver"
    subprocess.run(["gcc", *flags, "-I", sources / "listener", *files, "-o", program], check=True)

    def run(*words, samples):
        # The library allocates nothing, and the leak checker does not work in every container.
        environment = {"ASAN_OPTIONS": "detect_leaks=0"}
        command = [program, *map(str, words)]
        done = subprocess.run(command, input=samples, capture_output=True, env=environment)
        assert (done.returncode, done.stderr.decode()) == (0, "")
        return done.stdout.decode()

    return run
