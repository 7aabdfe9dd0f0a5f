"""Several machines on one: Linux namespaces, joined to each other by a bridge and to nothing else.

Each machine has its own network, mounts, processes and host name. Its first process reads a pipe
from the test, and the kernel ends all its other processes with that one. So nothing is left,
however the test ends.
"""

import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from suite_kit import wait_until, write

# A range that is set aside for examples.
_SUBNET = "192.0.2"
_UNSHARE = "unshare --net --uts --pid --mount-proc --kill-child".split()  # noqa: SIM905
_SSH_USER = 4242


def require(is_met, what):
    if not is_met:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")


class Machine:
    def __init__(self, name, closers):
        self.name, self.address, self._closers = name, None, closers
        script = f"echo {name} >/proc/sys/kernel/hostname; ip link set lo up; echo up; exec cat"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._holder = closers.enter_context(
            subprocess.Popen([*_UNSHARE, "sh", "-ec", script], **pipes)
        )
        assert self._holder.stdout.readline() == b"up\n"
        self.pid = psutil.Process(self._holder.pid).children()[0].pid

    def start(self, *words, **options):
        """Start a program there, which ends with the machine at the latest."""
        enter = ["nsenter", "--target", self.pid, "--net", "--mount", "--uts", "--pid"]
        process = subprocess.Popen(
            [str(word) for word in (*enter, *words)], stdin=subprocess.DEVNULL, text=True, **options
        )
        self._closers.enter_context(process)
        self._closers.callback(self._holder.stdin.close)
        return process

    def shell(self, script):
        assert self.start("sh", "-ec", script).wait() == 0


class Network(ExitStack):
    def __init__(self):
        super().__init__()
        has_programs = all(map(shutil.which, ("unshare", "nsenter", "ip")))
        is_allowed = has_programs and subprocess.run([*_UNSHARE, "true"]).returncode == 0
        require(is_allowed, "root on Linux, and iproute2, to make network namespaces")
        self._count = 0
        self._switch = Machine("switch", self)
        self._switch.shell("ip link add bridge0 up type bridge")

    def add(self, name):
        machine = Machine(name, self)
        self._count += 1
        machine.address = f"{_SUBNET}.{self._count}"
        # Only from here can the machine's first process be named.
        cable = f"ip link add {name} up master bridge0 type veth peer eth0 netns {machine.pid}"
        subprocess.run(["nsenter", "-t", str(self._switch.pid), "-n", *cable.split()], check=True)
        machine.shell(f"ip address add {machine.address}/24 dev eth0; ip link set eth0 up")
        return machine

    def cut(self, machine):
        """Drop its packets at the switch. Neither end is told."""
        self._switch.shell(f"ip link set {machine.name} nomaster")

    def restore(self, machine):
        self._switch.shell(f"ip link set {machine.name} master bridge0")


def start_sshd(machine, folder):
    """Start OpenSSH's server for an unprivileged user, and return the client's configuration."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "earbench-testbed")
    sshd = shutil.which("sshd", path=f"{cache}/usr/sbin:/usr/sbin")
    require(sshd, "sshd: install it, or run under ../shared/testbed/with-devices")
    folder.mkdir()
    for key in ("host", "id"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True)
    write(folder / "known_hosts", f"{machine.address} {(folder / 'host.pub').read_text()}")
    users = f"sshd:*:990:990::/run/sshd:/bin/false\nbench:*:{_SSH_USER}:{_SSH_USER}::/:/bin/sh\n"
    write(folder / "passwd", users)
    settings = f"""
        ListenAddress {machine.address}
        HostKey {folder}/host
        AuthorizedKeysFile {folder}/id.pub
        PidFile {folder}/pid
        StrictModes no
        PasswordAuthentication no
    """
    write(folder / "sshd_config", settings)
    machine.shell(
        f"mount -t tmpfs none /run; mkdir /run/sshd; mount -B {folder}/passwd /etc/passwd"
    )
    libraries = ":".join(map(str, cache.glob("usr/lib/*-linux-gnu")))
    words = sshd, "-D", "-E", folder / "log", "-f", folder / "sshd_config"
    machine.start("env", f"LD_LIBRARY_PATH={libraries}", *words)
    wait_until((folder / "pid").exists)
    return f"""
        Host {machine.name}
        HostName {machine.address}
        User bench
        IdentitiesOnly yes
        IdentityFile {folder}/id
        UserKnownHostsFile {folder}/known_hosts
        KexAlgorithms curve25519-sha256
    """
