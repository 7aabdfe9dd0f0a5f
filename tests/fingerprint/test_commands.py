import csv
import json
import os
import re
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from cli_kit import run_here
from synthetic_music import cut, music, noise, sox, write

from earbench.cli.fingerprint.quick import run_plain_command
from earbench.commands.fingerprint.queries import QueryOptions, run_query
from earbench.errors import EarbenchError
from earbench.fingerprint import Index
from earbench.fingerprint.items import find_recordings
from earbench.tools.builtin import fingerprinter

OLAF_COLUMNS = (
    "query_index,total_queries,query_path,query_offset,match_count,query_start,query_stop,path,"
    "match_identifier,reference_start,reference_stop"
)
COMMAND = [sys.executable, "-P", "-m", "earbench", "fingerprint"]


@pytest.fixture
def library(tmp_path):
    names = ['a, "the first".wav', "deeper/b.FLAC"]
    paths = [write(tmp_path / "music" / name, music(seed)) for seed, name in enumerate(names)]
    write(tmp_path / "clip.wav", cut(music(0), 5, 15))
    write(tmp_path / "other.wav", cut(music(100), 0, 5))
    with Index(tmp_path / "index") as index:
        index.store(paths)
    return list(map(str, paths))


@pytest.fixture
def fingerprint(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name, *words, **options: run_here(
        "fingerprint", name, "--index", "index", *words, **options
    )


@pytest.fixture
def program(earbench):
    """The same as a process of its own."""
    return lambda name, *words, **options: earbench(
        "fingerprint", name, "--index", "index", *words, **options
    )


def rows_of(done):
    return list(csv.DictReader(done.stdout.splitlines()))


def lines_of(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_text_is_another_name_for_human(library, fingerprint):
    for words in (["query", "clip.wav"], ["store", "music"], ["stats"]):
        human, text = (fingerprint(*words, "--format", name) for name in ("human", "text"))
        assert (text.stdout, text.stderr) == (human.stdout, human.stderr)
        assert text.stdout or text.stderr


def test_query_prints_olafs_columns_as_valid_csv(library, program):
    done = program("query", "clip.wav", "missing.wav", "other.wav", "--threads", 2, code=2)
    assert done.stdout.startswith(f"{OLAF_COLUMNS}\n")
    hit, none = rows_of(done)
    assert (hit["path"], float(hit["reference_start"])) == (library[0], pytest.approx(5, abs=0.02))
    assert (none["query_index"], none["match_count"], none["path"]) == ("3", "0", "")
    assert "missing.wav: cannot open" in done.stderr


def test_query_prints_json_and_events(library, fingerprint):
    hit, none = lines_of(fingerprint("query", "clip.wav", "other.wav", "--format", "JSON"))
    assert [*list(hit)[:4], *hit["matches"][0]] == OLAF_COLUMNS.split(",")
    assert none["matches"] == []
    [event] = lines_of(fingerprint("query", "clip.wav", "other.wav", "--format", "jsonl"))
    assert event.pop("score") > 20
    assert event == {
        "file": "clip.wav",
        "start": 0,
        "end": 10,
        "label": library[0],
        "reference_start": pytest.approx(5, abs=0.02),
        "reference_end": pytest.approx(15, abs=0.02),
        "speed": 1,
        "pitch_cents": 0,
    }


def test_people_get_matches_in_order_of_time(library, fingerprint, tmp_path):
    fast = sox(music(1), "speed 1.05")
    write(tmp_path / "mix.wav", cut(music(0), 5, 15), noise(55), fast)
    printed = fingerprint("query", "mix.wav", "other.wav", "--format", "human").stdout
    assert re.fullmatch(
        rf"""mix.wav:
  0:00:00.0 to 0:00:(09|10).\d  {library[0]} \(from 0:00:05.0, score \d+\)
  0:01:05.0 to 0:01:33.6  {library[1]} \(from 0:00:00.0, score \d+, speed .5.0%, pitch .8\d cents\)
other.wav:
  no match
""",
        printed,
    )


def log_of(done):
    assert done.stdout.startswith("\ufeffclock_time,")
    return list(csv.DictReader(done.stdout[1:].splitlines()))


@pytest.mark.parametrize("suffix", ["mp3", "ogg", "m4a"])
def test_a_log_has_titles_and_clock_times_in_order(library, fingerprint, tmp_path, suffix):
    write(tmp_path / "sting.wav", music(9, 6))
    tags = ["-metadata", 'title==Été, "七"', "-metadata", "artist=Two\nlines"]
    encode = ["ffmpeg", "-v", "error", "-i", "sting.wav", *tags, f"sting.{suffix}"]
    subprocess.run(encode, cwd=tmp_path, check=True)
    fingerprint("store", f"sting.{suffix}")
    write(tmp_path / "show.wav", music(9, 6), noise(2), cut(music(1), 5, 17))
    Path(library[1]).unlink()
    done = fingerprint(
        "query", "show.wav", "--format", "log", "--start-time", "2026-03-02 23:59:55"
    )
    assert [list(row.values())[:6] for row in log_of(done)] == [
        ["2026-03-02 23:59:55", "0:00:00", "0:00:06", "0:00:06", '\'=Été, "七"', "Two lines"],
        ["2026-03-03 00:00:03", "0:00:08", "0:00:20", "0:00:12", "b", ""],
    ]
    assert log_of(done)[1]["track_start"] == "0:00:05"


def test_a_log_takes_its_clock_from_each_name_and_never_guesses(library, fingerprint, tmp_path):
    names = ["show-20260302-0600.wav", "show-2026-03-02.wav"]
    for name in names:
        write(tmp_path / name, noise(2), cut(music(0), 5, 10))
    rows = log_of(fingerprint("query", *names, "other.wav", "--format", "log", "--threads", 1))
    assert [row["clock_time"] for row in rows] == ["2026-03-02 06:00:02", ""]
    assert log_of(fingerprint("query", "other.wav", "--format", "log")) == []
    for words, said in [
        ([*names, "--format", "log", "--start-time", "2026-03-02 06:00"], "of one recording"),
        (["clip.wav", "--format", "log", "--start-time", "6 am"], "give a date and a time"),
        (["clip.wav", "--format", "log", "--start-time", "9999-12-31 23:59"], "give a date"),
        (["clip.wav", "--start-time", "2026-03-02 06:00"], "Add --format log"),
    ]:
        assert said in fingerprint("query", *words, code=2).stderr


def test_a_videos_times_count_from_its_sound(library, fingerprint, tmp_path):
    write(tmp_path / "sound.wav", noise(3), cut(music(0), 5, 15))
    video = "ffmpeg -v error -f lavfi -i color=s=16x16:r=1:d=15 -itsoffset 2 -i sound.wav -c:a flac"
    subprocess.run([*video.split(), "late.mkv"], cwd=tmp_path, check=True)
    [event] = lines_of(fingerprint("query", "late.mkv", "--format", "jsonl"))
    assert event["start"] - event["reference_start"] == pytest.approx(3 - 5, abs=0.02)


def test_fragments_have_true_offsets_and_a_file_need_not_match_itself(
    library, fingerprint, tmp_path
):
    write(tmp_path / "long.wav", noise(40), cut(music(1), 0, 10), noise(20))
    rows = rows_of(
        fingerprint("query", "--fragmented", "--no-identity-match", "long.wav", library[0])
    )
    assert [(row["query_offset"], row["path"]) for row in rows] == [
        ("0.000", ""),
        ("30.000", library[1]),
        ("60.000", ""),
        ("0.000", ""),
    ]
    assert float(rows[1]["query_start"]) == pytest.approx(10, abs=0.1)


def test_the_quick_way_answers_as_the_full_one_or_declines(library, fingerprint, tmp_path):
    script = (
        "import sys; from earbench.cli.fingerprint.quick import run_plain_command\n"
        "code = run_plain_command(sys.argv[1:])\n"
        "assert not {'typer', 'scipy', 'av', 'logging'} & {*sys.modules}; sys.exit(code)"
    )
    words = ["fingerprint", "query", "--index=index", "clip.wav", "--format", "json"]
    quick = subprocess.run(
        [sys.executable, "-c", script, *words],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    assert quick.stdout == fingerprint("query", "clip.wav", "--format", "JSON").stdout
    for rest in (["--help"], ["--index"], ["--format", "xml"], ["--threads", "0"], ["--", "a"]):
        assert run_plain_command(["fingerprint", "query", "a.wav", *rest]) is None
    assert run_plain_command(["fingerprint", "store", "--index", "index"]) is None


def test_samples_on_standard_input(library, program):
    sound = b"".join(part.tobytes() for part in (noise(3), music(1), noise(20)))
    [event] = lines_of(program("query", "--format", "jsonl", input=sound, text=False))
    assert (event["label"], event["start"], event["end"]) == (
        library[1],
        pytest.approx(3, abs=0.1),
        pytest.approx(33, abs=0.1),
    )
    for wrong, message in [
        (b"", b"empty"),
        (Path(library[0]).read_bytes(), b"audio file"),
        ((music(0) * 30000).astype("<i2").tobytes(), b"float32"),
    ]:
        assert message in program("query", input=wrong, text=False, code=2).stderr


@pytest.mark.parametrize("fragmented", [False, True])
@pytest.mark.parametrize("items", [["jingle.wav"], []])
def test_all_places_reaches_every_kind_of_query(items, fragmented, tmp_path, monkeypatch):
    jingle = music(9, 6)
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "jingle.wav", jingle)
    jingle.tofile("samples")
    with Index("index") as index:
        index.store([write(tmp_path / "show.wav", jingle, cut(music(0), 0, 9), jingle)])
    options = QueryOptions(items, index=Path("index"), fragmented=fragmented, all_places=True)
    found = []
    with Path("samples").open() as samples:
        monkeypatch.setattr(sys, "stdin", samples)
        run_query(options, lambda _, matches: found.extend(matches), pytest.fail)
    assert sorted(round(match.reference_start) for match in found) == [0, 15]


def test_a_live_stream_is_answered_while_it_is_open(library, tmp_path):
    words = [*COMMAND, "query", "--index", tmp_path / "index", "--format", "jsonl"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdin.write(cut(music(1), 10, 15).tobytes())
        child.stdin.flush()
        early = json.loads(child.stdout.readline())
        child.send_signal(signal.SIGINT)
        final = json.loads(child.stdout.readline())
        assert child.wait() == 130
    assert (early["label"], early["ongoing"]) == (library[1], True)
    assert (final["end"], "ongoing" in final) == (5, False)


def test_an_early_row_of_csv_has_no_stop_times(library, tmp_path):
    words = [*COMMAND, "query", "--index", tmp_path / "index"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdin.write(cut(music(1), 10, 15).tobytes())
        child.stdin.flush()
        lines = [child.stdout.readline(), child.stdout.readline(), child.communicate()[0]]
    early, final = csv.DictReader(map(bytes.decode, lines))
    assert (early["path"], early["query_stop"], early["reference_stop"]) == (library[1], "", "")
    assert (final["path"], final["query_stop"]) == (library[1], "5.000")


def test_clear_makes_no_index_where_there_is_none(library, fingerprint, tmp_path):
    before = sorted((tmp_path / "music").rglob("*"))
    assert "no index" in fingerprint("clear", "--index", "music", "-f").stderr
    fingerprint("cache", "clip.wav", "--index", "music")
    fingerprint("clear", "--index", "music", "-f")
    (tmp_path / "music" / "cache").rmdir()
    assert sorted((tmp_path / "music").rglob("*")) == before


def test_store_reports_a_bad_file_and_keeps_the_rest_in_the_users_folder(
    library, earbench, tmp_path
):
    (tmp_path / "music" / "broken.mp3").write_text("no sound")
    odd = os.fsdecode(b"music/caf\xe9.mkv")
    video = "ffmpeg -v error -f lavfi -i color=s=16x16:r=1:d=5 -i other.wav -c:a flac"
    subprocess.run([*video.split(), odd], cwd=tmp_path, check=True)
    done = earbench("fingerprint", "store", "music", "--format", "csv", code=2)
    assert [row["action"] for row in rows_of(done)] == ["store", "error", "store", "store"]
    assert "broken.mp3: cannot decode" in done.stderr
    [event] = lines_of(earbench("fingerprint", "query", "other.wav", "--format", "jsonl"))
    assert event["label"] == str(tmp_path / odd)
    assert list(Path(os.environ["XDG_DATA_HOME"]).rglob("*.segment"))


def test_keeping_an_index(library, fingerprint, tmp_path):
    def paths():
        [stats] = lines_of(fingerprint("stats", "--list", "--format", "json"))
        return [Path(track["path"]).relative_to(tmp_path).parts[0] for track in stats["list"]]

    assert "cached" in fingerprint("cache", "--with-ids", "other.wav", "=77").stderr
    fingerprint("store_cached")
    assert rows_of(fingerprint("query", "other.wav"))[0]["match_identifier"] == "'=77"
    assert "gone: this is not in the index" in fingerprint("delete", "=77", "gone", code=2).stderr
    (tmp_path / "music").rename(tmp_path / "moved")
    fingerprint("relocate", "music", "moved")
    (tmp_path / "moved" / "deeper" / "b.FLAC").unlink()
    assert "b.FLAC" in fingerprint("prune").stdout
    fingerprint("clear", code=2)
    assert paths() == ["moved"]
    fingerprint("clear", "-f")
    assert (paths(), list((tmp_path / "index" / "cache").iterdir())) == ([], [])


def test_a_mistyped_index_is_not_taken_for_no_match(fingerprint, tmp_path):
    assert "there is no index here" in fingerprint("query", "clip.wav", code=2).stderr
    assert not (tmp_path / "index").exists()


def test_dedup_names_duplicates_and_overlaps_and_deletes_nothing(
    library, fingerprint, program, tmp_path
):
    copy = write(tmp_path / "music" / "copy.mp3", music(1))
    rows = rows_of(program("dedup", "music", "clip.wav", "--threads", 2))
    assert [(row["relation"], row["group"]) for row in rows] == [
        ("overlap", ""),
        ("duplicate", "1"),
    ]
    assert copy.exists()
    [found] = lines_of(
        fingerprint("dedup", "--skip-store", "music", "--format", "json", "--threads", 1)
    )
    assert found["groups"] == [[str(copy), library[1]]]
    copy.unlink()
    [found] = lines_of(fingerprint("dedup", "--skip-store", "music", "--format", "json"))
    assert (found["groups"], found["missing"]) == ([], [str(copy)])


@pytest.fixture
def many(tmp_path):
    """Short files, and a way to store them that commits and merges after every one."""
    for number in range(40):
        write(tmp_path / "many" / f"{number}.wav", cut(music(number % 8), 0, 6 + number / 100))
    script = (
        "from earbench.fingerprint.store import ingest; ingest._BATCH_S = 0\n"
        "from earbench.cli import main; main()"
    )
    return [
        sys.executable,
        "-c",
        script,
        "fingerprint",
        "store",
        "many",
        "--index",
        "index",
        "--format",
        "json",
    ]


def check_holds(folder, printed):
    with Index(folder, create=False) as index:
        index.verify()
        for row in map(json.loads, printed.splitlines()):
            path = row["audio_identifier"]
            assert path in [match.path for match in index.query(path)]


def test_whatever_was_reported_survives_kill_9(many, tmp_path):
    for lines, pause in [(1, 0), (4, 0.003), (9, 0.011)]:
        with subprocess.Popen(
            [*many, "--threads", "2"], cwd=tmp_path, stdout=subprocess.PIPE, text=True
        ) as child:
            printed = "".join(child.stdout.readline() for _ in range(lines))
            workers = psutil.Process(child.pid).children()
            time.sleep(pause)
            child.kill()
            # The pipe ends only once the workers have followed their parent.
            printed += child.stdout.read()
        assert workers
        check_holds(tmp_path / "index", printed)


def test_two_writers_lose_nothing(many, tmp_path):
    children = [subprocess.Popen(many, cwd=tmp_path, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [child.wait() for child in children] == [0, 0]
    with Index(tmp_path / "index") as index:
        index.verify()
        assert index.stats().tracks == 40


def test_whatever_was_reported_survives_a_full_disk(many, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    done = subprocess.run(
        [*many, "--threads", "1"], cwd=tmp_path, capture_output=True, text=True, preexec_fn=limit
    )
    assert (done.returncode, bool(done.stdout)) == (2, True)
    assert "what was stored before is safe" in done.stderr
    check_holds(tmp_path / "index", done.stdout)


def test_clear_needs_no_room_for_a_journal(program, tmp_path):
    with Index(tmp_path / "index") as index:
        blank_bytes = index.stats().size_bytes
        for number in range(30):
            index.store_samples(f"{number:0>900}", noise(0.1), 16000)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (blank_bytes, blank_bytes))

    program("clear", "-f", preexec_fn=limit)
    with Index(tmp_path / "index", create=False) as index:
        assert index.stats().tracks == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_list_may_be_saved_in_any_usual_way(tmp_path, encoding):
    names = ["café.wav", "two words.wav", "#1.wav"]
    for name in names:
        (tmp_path / name).touch()
    text = f'# my list\r\n{names[0]}\r\n\r\n  "{tmp_path / names[1]}" \r\n{names[2]}\r\n{names[0]}'
    (tmp_path / "list.TXT").write_bytes(text.encode(encoding))
    assert find_recordings([str(tmp_path / "list.TXT")]) == ([tmp_path / n for n in names], [])


def test_a_folder_gives_each_file_once_by_its_true_name(tmp_path):
    for name in ("z.opus", "._z.opus", "cover.jpg"):
        (tmp_path / name).touch()
    (tmp_path / "a.opus").symlink_to("z.opus")
    (tmp_path / "circle").symlink_to(".")
    (tmp_path / "empty").mkdir()
    paths, [problem] = find_recordings([str(tmp_path), str(tmp_path / "empty")])
    assert (paths, "no recordings" in problem) == ([tmp_path / "z.opus"], True)


SUITE = """
tools:
  ours: {builtin: fingerprint, references: "music/**/*.FLAC"}
test_suites:
  radio:
    tests:
      - file: broadcast.wav
        expect: [{label: music/deeper/b.FLAC, time: [4±0.5, 14±0.5]}]
      - file: other.wav
        expect: [{segment_with: no_events}]
"""


def test_the_builtin_in_a_suite(library, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "broadcast.wav", noise(4), cut(music(1), 5, 15), noise(3))
    (tmp_path / "suite.yaml").write_text(SUITE)
    run = json.loads(run_here("test", "suite.yaml", "--format", "json", "--jobs", 1).stdout)
    assert (run["status"], len(run["cases"])) == ("passed", 2)


def test_the_builtin_gives_the_place_in_the_reference_until_it_is_deleted(library, tmp_path):
    [event] = fingerprinter.detect(tmp_path / "clip.wav", index=tmp_path / "index")
    assert (event.label, event.extra["reference_start"]) == (library[0], pytest.approx(5, abs=0.02))
    fingerprinter.delete([Path(library[0])], tmp_path / "index")
    assert len(fingerprinter.detect(tmp_path / "clip.wav", index=tmp_path / "index")) == 0


def test_the_builtin_refuses_a_reference_that_it_cannot_read(tmp_path):
    with pytest.raises(EarbenchError, match=r"missing\.wav"):
        fingerprinter.store([tmp_path / "missing.wav"], tmp_path)
