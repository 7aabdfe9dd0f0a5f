"""Watching and disturbing the test devices, without touching other tests' connections."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from suite_kit import write_program


@contextmanager
def open_folder():
    """A folder that the devices' users can write to, which pytest's own are not."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


def meddle(device, folder, monkeypatch, script):
    """Put a script before the real ssh or adb. It has `$n`, the call's number, and `$real`."""
    client = device.partition(":")[0]
    write_program(
        folder / "clients" / client,
        f"""
        real='{shutil.which(client)}'; cd='{folder}'
        case $1 in start-server | connect | devices) exec "$real" "$@";; esac
        echo >>"$cd/calls"; n=$(wc -l <"$cd/calls")
        {script}
        exec "$real" "$@"
        """,
    )
    monkeypatch.setenv("PATH", f"{folder / 'clients'}{os.pathsep}{os.environ['PATH']}")


def bare_system(device, folder, monkeypatch, programs):
    """Leave the device's shell only these programs, as BusyBox's applets."""
    with_path = f"PATH={folder}; export PATH; "
    for name in programs:
        (folder / name).symlink_to(shutil.which("busybox"))
    # The remote command is the last argument.
    script = f"""
        count=$#; for word; do count=$((count - 1)); shift
        [ $count != 0 ] || word="{with_path}$word"; set -- "$@" "$word"; done"""
    meddle(device, folder, monkeypatch, script)
