"""The POSIX shell that runs on a remote target, and the reading of what it prints.

Scripts must also run under mksh with the toybox of Android 7, whose commands lack many options.
The tests use dash, BusyBox, and stand-ins that lack those options. The scripts have also been run
with mksh 59 and the toybox of Android 7.0 and 8.0, built for a PC.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from earbench.targets.cleanup import MARK_VARIABLE
from earbench.targets.connection import quote
from earbench.targets.target import Ending, Limits, Outcome

# Exit statuses by which a script says what went wrong.
FOLDER_GONE, NO_PROGRAM, DIED, STILL_RAN = 201, 202, 203, 204

_FILE_TOO_LARGE = 128 + 25
# The unit of `ulimit -f` and of `find -size`, which on Android 8.0 cannot count in bytes.
_BLOCK_BYTES = 512
# The utilities of a 32-bit device cannot count further.
_MOST_BYTES = 2**31 - 1024
# Each clock, best first: what sets `$now`, a good reading, and its units in a second.
_CLOCKS = (
    ("now=${EPOCHREALTIME-};", r"\d{9,}[.,]\d+", 1),
    ("now=$(date +%s%N);", r"\d{18,}", 10**9),
    ("now=; read -r now _ </proc/uptime;", r"\d+\.\d+", 1),
)
# sshd and adbd give each shell a process group of its own.
_KILL_GROUP = 'read -r pid _ <"$r/pid" && kill -s KILL -- "-$pid" 2>/dev/null;'
# Keeps an abandoned attempt from starting late, and ends one that is still unpacking. Either would
# write the part of an archive that reached it over the whole files of a later attempt.
REFUSE_ABANDONED = """
    [ ! -e "abandoned-$attempt" ] || exit;
    for n in $abandoned; do [ -e "abandoned-$n" ] || {
        true >"abandoned-$n";
        read -r pid <"unpacking-$n" && kill -s KILL -- "-$pid";
    } 2>/dev/null; done;"""
_FACTS = {
    "folder": "pwd -P",
    "home": 'echo "$HOME"',
    "system": "uname -sr",
    "machine": "uname -m",
    "processor": "getprop ro.product.model || grep -iE '^(model name|hardware)' /proc/cpuinfo",
    "cores": "getconf _NPROCESSORS_ONLN || nproc || "
    '{ set -- /sys/devices/system/cpu/cpu[0-9]*; [ -d "$1" ] && echo $#; }',
    "memory": "grep MemTotal /proc/meminfo",
    "space": "df -Pk .",
    "time": "(exec time --version)",
    "tar": "command -v tar",
    "sha256sum": "command -v sha256sum",
    "valgrind": "command -v valgrind",
}


@dataclass(frozen=True)
class Abilities:
    """What a target is, and what it can do."""

    root: str
    home: str
    description: dict[str, Any]
    free_bytes: int | None
    programs: frozenset[str]
    clock: int | None
    can_measure_memory: bool

    @classmethod
    def read(cls, parts: Sequence[bytes]) -> Self:
        """Read the reply to `probe`."""
        texts = [part.decode(errors="surrogateescape").strip() for part in parts]
        answers = dict(zip(_FACTS, texts, strict=False))
        readings = zip(_CLOCKS, texts[len(_FACTS) :], strict=False)
        clocks = [n for n, (clock, text) in enumerate(readings) if re.fullmatch(clock[1], text)]
        memory_kib = re.search(r"\d+", answers["memory"])
        description = {
            "system": answers["system"] or None,
            "machine": answers["machine"] or None,
            "processor": answers["processor"].partition("\n")[0].rpartition(": ")[2] or None,
            "cores": int(answers["cores"]) if answers["cores"].isdecimal() else None,
            "memory_gb": memory_kib and round(int(memory_kib[0]) * 1024 / 1e9, 1),
        }
        return cls(
            answers["folder"],
            answers["home"],
            description,
            free_bytes_in(answers["space"]),
            frozenset(name for name in ("tar", "sha256sum", "valgrind") if answers[name]),
            clocks[0] if clocks else None,
            # GNU time 1.7, which spells its name otherwise, reports four times the true figure.
            can_measure_memory="(GNU Time)" in answers["time"],
        )


def probe(parent: str, name: str) -> str:
    """Make the run's folder, and print the facts for `Abilities`."""
    usual = 'for p in "${TMPDIR-}" /data/local/tmp /tmp; do [ ! -w "$p" ] || break; done;'
    questions = [f"{{ {question}; }} </dev/null 2>/dev/null;" for question in _FACTS.values()]
    questions += [f'{{ {clock} }} 2>/dev/null; echo "$now";' for clock, _, _ in _CLOCKS]
    return f"""
        {f"p={quote(parent)};" if parent else usual}
        [ -d "$p/{name}" ] || mkdir -m 700 "$p/{name}" || finish 1;
        cd "$p/{name}" || finish 1;
        {" next_part; ".join(questions)}"""


def free_bytes_in(df_output: str) -> int | None:
    """Read `df -Pk`."""
    row = re.search(r"\s\d+\s+\d+\s+(\d+)\s+\d+%", df_output)
    return int(row[1]) * 1024 if row else None


def run_once(
    record: str,
    mark: str,
    words: Sequence[str],
    folder: str,
    limits: Limits,
    environment: Mapping[str, str],
    abilities: Abilities,
    measure_memory: bool,
) -> str:
    """Start a program unless it was started already, wait for it, and print how it did.

    The shell outlives a broken connection and writes only to the folder `record`, so that the same
    script, sent again, finds the program running or done.
    """
    clock = _clock(abilities)
    variables = [quote(f"{name}={value}") for name, value in environment.items()]
    cap = f"ulimit -f {limits.stream_bytes // _BLOCK_BYTES + 2};" if limits.folder_bytes else ""
    gnu_time = 'time -f %M -o "$r/peak"' if measure_memory and abilities.can_measure_memory else ""
    return f"""
        r={quote(record)}; set -- {" ".join(map(quote, words))};
        trap : HUP PIPE;
        if [ ! -d "$r" ]; then
            (cd {quote(folder)}) || finish 1;
            mkdir "$r" || finish 1;
            {clock} began=$now; echo $$ "$began" >"$r/pid" || finish 1;
            at_exit='kill -s KILL -- -$$ 2>/dev/null';
            times >"$r/facts";
            (
                cd {quote(folder)} && export {" ".join(variables)} {MARK_VARIABLE}={mark} || exit;
                [ -w "${{TMPDIR:-/tmp}}" ] || export TMPDIR={quote(abilities.root)};
                command -v "$1" >/dev/null || {{ : >"$r/absent"; exit; }};
                {cap} exec {gnu_time} "$@";
            ) </dev/null >"$r/out" 2>"$r/err";
            status=$?; times >>"$r/facts"; {clock}
            {_kill_marked(mark)}
            echo "ended $status $began $now" >>"$r/facts" && : >"$r/done" || finish 1;
        else
            until [ -f "$r/done" ]; do
                read -r pid _ <"$r/pid" && kill -0 "$pid" 2>/dev/null &&
                    ! grep -qs '^State:.Z' "/proc/$pid/status" ||
                    [ -f "$r/done" ] || {{ {_kill_run(mark)} finish {DIED}; }};
                sleep 0.1 2>/dev/null || sleep 1;
            done;
        fi;
        [ ! -f "$r/absent" ] || finish {NO_PROGRAM};
        cat "$r/facts" {'"$r/peak"' if gnu_time else ""} && next_part || finish 1;
        floods=$(find "$r/out" "$r/err" -size +{_blocks(limits.stream_bytes) + 1});
        if [ -z "$floods" ]; then cat "$r/out" && next_part && cat "$r/err";
        else next_part; tail -c 2000 "$r/err"; next_part; echo flood; fi;"""


def unpack(folder: str, sizes: Mapping[str, int]) -> str:
    """Unpack the archive on stdin, whose files have these sizes, in order.

    The tar of Android 7 and 8 says nothing when the disk fills up, so the last file is measured.
    """
    script = f"""
        note=$PWD/unpacking-$attempt; at_exit='rm -f "$note"'; echo $$ >"$note" || finish 1;
        mkdir -p {quote(folder)} && cd {quote(folder)} && tar -xof - || finish 1;"""
    filled = [name for name, size in sizes.items() if size]
    if not filled:
        return script
    last = quote(f"./{filled[-1]}")
    return f"""{script}
        [ -n "$(find {last} -size +{_blocks(sizes[filled[-1]] - 1)})" ] ||
            {{ echo "a file was cut short, so there may be no space left" >&2; finish 1; }};"""


def running_time(record: str, abilities: Abilities) -> str:
    """Print when a program began and the time now, if it is still running."""
    return f"""
        r={quote(record)};
        [ ! -f "$r/done" ] && read -r _ began 2>/dev/null <"$r/pid" || finish 0;
        {_clock(abilities)} echo "$began $now";"""


def elapsed_s(readings: str, abilities: Abilities) -> float | None:
    """Return the time between two readings of the target's clock, if there are two."""
    moments = readings.replace(",", ".").split()
    if abilities.clock is None or len(moments) != 2:
        return None
    elapsed = (float(moments[1]) - float(moments[0])) / _CLOCKS[abilities.clock][2]
    return round(elapsed, 6) if elapsed > 0 else None


def end_overdue(record: str, mark: str) -> str:
    """Kill a program that is still running, and print the end of its stderr."""
    return f"""
        r={quote(record)};
        [ ! -f "$r/done" ] || finish 0;
        ! mkdir "$r" 2>/dev/null || finish {DIED};
        {_kill_run(mark)} tail -c 2000 "$r/err"; finish {STILL_RAN};"""


def clean_up(root: str, mark: str) -> str:
    """Kill whatever was started, and remove the run's folder."""
    return f"""
        for r in {quote(root)}/run-*; do
            [ -f "$r/done" ] || [ ! -f "$r/pid" ] || {{ {_KILL_GROUP} }};
        done;
        {_kill_marked(mark)}
        {remove(root)} [ ! -e {quote(root)} ];"""


def remove(path: str) -> str:
    """Delete a folder, also one in which a program left read-only folders."""
    word = quote(path)
    return f"rm -rf {word} 2>/dev/null || {{ chmod -R u+rwx {word}; rm -rf {word}; }};"


def read_outcome(parts: Sequence[bytes], limits: Limits, abilities: Abilities) -> Outcome:
    """Read the reply to `run_once`."""
    facts, stdout, stderr, *flood = parts
    times, _, rest = facts.decode(errors="replace").replace(",", ".").partition("ended ")
    status, _, readings = rest.partition("\n")[0].partition(" ")
    wall_s = elapsed_s(readings, abilities)
    # `times` prints the shell's user and system time, then its children's; here twice.
    spent = [60 * int(m) + float(s) for m, s in re.findall(r"(\d+)m ?([\d.]+)s", times)]
    cpu_s = round(sum(spent[6:]) - sum(spent[2:4]), 6) if len(spent) == 8 else 0
    peak_kib = re.search(r"\n(\d+)\s*$", rest)
    ending: Ending = "exited"
    is_long = max(len(stdout), len(stderr)) > limits.stream_bytes
    if flood or is_long or (limits.folder_bytes and int(status) == _FILE_TOO_LARGE):
        ending = "flood"
    elif wall_s and wall_s > limits.timeout_s:
        ending = "timeout"
    peak_mb = int(peak_kib[1]) * 1024 / 1e6 if peak_kib else None
    # A time of 0 only means less than the clock's tick, so it counts as not measured.
    return Outcome(ending, int(status), stdout, stderr, wall_s, cpu_s or None, peak_mb or None)


def _clock(abilities: Abilities) -> str:
    return "now=;" if abilities.clock is None else _CLOCKS[abilities.clock][0]


def _blocks(size_bytes: int) -> int:
    return min(size_bytes, _MOST_BYTES) // _BLOCK_BYTES


def _kill_run(mark: str) -> str:
    return f"{_KILL_GROUP} {_kill_marked(mark)}"


def _kill_marked(mark: str) -> str:
    """Where there is /proc, this also finds processes that left their group.

    All stop first, or a script that saw its child die would go on to its next line. It looks twice,
    since a process may have been started meanwhile, and one in the middle of `exec` shows no mark.
    """
    return f"""
        for look in 1 2; do
            marked=$(grep -l {MARK_VARIABLE}={mark} /proc/[0-9]*/environ 2>/dev/null);
            for signal in STOP KILL; do for e in $marked; do
                e=${{e%/*}}; kill -s $signal "${{e##*/}}" 2>/dev/null;
            done; done;
        done;"""
