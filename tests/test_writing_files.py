"""Output files are written whole or not at all."""

import resource
import signal
import subprocess

import pytest

from earbench.support.cache import write_atomically


@pytest.fixture
def scored(tmp_path, earbench):
    (tmp_path / "a.txt").write_text("1\t2\towl\n")
    earbench("score", "a.txt", "a.txt")


def test_a_full_disk_leaves_the_old_baseline(tmp_path, scored, earbench):
    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    (tmp_path / "baseline.json").write_text("precious")
    done = earbench("runs", "export", "--output", "baseline.json", code=2, preexec_fn=fill_disk)
    assert done.stderr == "Error: baseline.json: File too large.\n"
    assert (tmp_path / "baseline.json").read_text() == "precious"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.txt", "baseline.json"]


def test_standard_output_is_written_to(scored, earbench):
    assert '"format_version"' in earbench("runs", "export", "--output", "/dev/stdout").stdout


def test_a_link_and_permissions_survive(tmp_path):
    (real := tmp_path / "real").write_text("old")
    real.chmod(0o600)
    (link := tmp_path / "link").symlink_to(real)
    write_atomically(link, b"new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )


@pytest.mark.parametrize(
    ("redirect", "code", "said"),
    [
        (
            ">/dev/full",
            2,
            "Error: No space left on device. Check the disks of the output, "
            "of $TMPDIR and of $EARBENCH_HOME.\n",
        ),
        (">&- <&-", 0, ""),
    ],
)
def test_a_full_or_closed_stdout_gives_no_traceback(tmp_path, monkeypatch, redirect, code, said):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    (tmp_path / "a.txt").write_text("1\t2\towl\n")
    command = ["sh", "-c", f"earbench convert a.txt {redirect}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (code, said)
