import gc
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from earbench.support.cores import usable_cores

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

# Every core has a worker of its own, so threads within a matrix product would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_configure():
    """Let the programs that tests start hear Ctrl-C, however pytest itself was started.

    A shell starts a background job with SIGINT ignored, and every child inherits that.
    """
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Collecting imports millions of objects that stay, so the garbage collector may skip them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The manual's tests are slow, and so is whatever downloads or starts a browser."""
    for item in items:
        has_browser = not {"browser", "page"}.isdisjoint(getattr(item, "fixturenames", ()))
        if item.path.parent.name == "docs" or has_browser or item.get_closest_marker("downloads"):
            item.add_marker(pytest.mark.slow)


def pytest_xdist_auto_num_workers():
    """Many tests wait for a time limit or a device, so one more worker keeps the cores busy."""
    return usable_cores() + 1


@pytest.fixture(scope="session")
def homes(tmp_path_factory):
    return tmp_path_factory.mktemp("homes")


@pytest.fixture(autouse=True)
def private_folders(homes, monkeypatch):
    """Keep runs, caches and indexes out of the user's folders."""
    root = Path(tempfile.mkdtemp(dir=homes))
    monkeypatch.setenv("EARBENCH_HOME", str(root / "earbench"))
    monkeypatch.setenv("XDG_DATA_HOME", str(root / "data"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture(autouse=True)
def no_known_secrets():
    """One test's secrets must not be masked in the next one's results."""
    from earbench.support.secrets.masker import KNOWN

    KNOWN.clear()


@pytest.fixture(scope="session")
def events_data():
    """Real recordings and annotations, which belong to others and are not in the project."""
    if not SHARED_DATA.is_dir():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("needs the folder ../shared/data beside the checkout")
    return SHARED_DATA / "events"


@pytest.fixture(scope="session")
def prompts():
    """Real speech at 8 kHz, from Debian's asterisk-core-sounds-en-wav."""
    folder = Path("/usr/share/asterisk/sounds/en")
    if not (folder / "vm-toreply.wav").is_file():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("needs Debian's asterisk-core-sounds-en-wav")
    return folder


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs chromium on PATH")
    off = ("quic", "background-networking", "component-update", "sync")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=[f"--disable-{feature}" for feature in off]
        )


@pytest.fixture(params=["ssh", "adb"])
def device(request):
    """The address of a real server on loopback, which shares this machine's file system."""
    variable = f"EARBENCH_TEST_{request.param.upper()}"
    if not os.environ.get(variable):
        pytest.skip(f"needs {variable}: run under ../shared/testbed/with-devices")
    return f"{request.param}://{os.environ[variable]}"


@pytest.fixture
def earbench(tmp_path):
    """Run the real command in the test's folder, and check its exit code."""

    def run(*words, code=0, **options):
        options = {"cwd": tmp_path, "text": True, "timeout": 300} | options
        command = [sys.executable, "-P", "-m", "earbench", *map(str, words)]
        done = subprocess.run(command, capture_output=True, **options)
        assert done.returncode == code, f"{done.stdout}\n{done.stderr}"
        return done

    return run
