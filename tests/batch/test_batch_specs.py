import hashlib
import http.server
import json
import threading
from functools import partial

import numpy as np
import pytest
from batch_kit import figure, measured, observer, write_script, write_spec
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from earbench import run_batch
from earbench.commands.batch.metric_lines import Observed, statistic
from earbench.commands.batch.spec.placeholders import Scope, fill
from earbench.errors import EarbenchError

NINEFOLD = {f"a{n}": f"{{a{n + 1}}}" * 9 for n in range(20)}


@given(st.text(st.characters(exclude_characters="\0\x01{", exclude_categories=["Cs"]), min_size=1))
def test_a_given_value_stays_within_its_word(value):
    scope = Scope({"Dir": value}, [{"flags": "-a '{dir}' {DIR}/{INDEX}"}], {})
    words = scope.words("go {flags}", "here", ["INDEX"])
    assert [fill(x, {"INDEX": "7"}) for x in words] == ["go", "-a", value, f"{value}/7"]


def test_every_placeholder_has_its_value_on_each_side(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EARBENCH_HOME", str(tmp_path / "it's my home"))
    say = write_script(tmp_path / "say", f'printf "%s\\n" "$@" > {tmp_path}/"$1"')
    (tmp_path / "weights").write_text("w")
    test = {
        "identifier": "t{ID}",
        "size": "{total}/{repeat}",
        "who": "test",
        "env": {"WHERE": "{TGTDIR}"},
        "preprocess": ["sh -c 'echo {INDEX} > {input_files.x}'"],
        "input_files": {"x": {"filename": "x_{INDEX}", "location": "{HOSTDIR}/x"}},
        "commands": [
            "{program} main {size} {who} {identifier} {more} '{ print }' '{print $1}' {DEVICEHASH}"
            " {n--}",
            "sh -c 'test $WHERE = $PWD/ && cat {files.w} {input_files.x} > {output_files.y}'",
        ],
        "output_files": {"y": {"filename": "y", "location": "{TGTDIR}/y"}},
        "postprocess": ["{tell} post {files.w} {BUILDDIR} {index}", "test -d {TEMPDIR}"],
    }
    files = {"w": {"filename": "w.bin", "location": "weights"}}
    last = ["cp {output_files.y} last"]
    spec = write_spec(
        tmp_path, test, files=files, total=10, repeat=9, who="model", postprocess=last
    )
    values = {"REPEAT": 2, "more": ["a b", "{who}{x}"], "typo": 1}
    run = run_batch(spec, program=say, host_programs={"tell": "./say"}, string_map=values)
    assert run.exit_code == 0, run.cases
    assert (tmp_path / "main").read_text().splitlines() == [
        *("main", "10/2", "test", "t0", "a b", "test{x}", "{ print }", "{print $1}", "local"),
        "{n--}",
    ]
    assert (tmp_path / "post").read_text().split() == [
        "post",
        f"{tmp_path}/weights",
        str(tmp_path),
        "1",
    ]
    assert (tmp_path / "last").read_text() == "w1\n"
    assert run.warnings == ["--string_map: the spec never uses {typo}."]


def output(location):
    return {"output_files": {"o": {"filename": "o", "location": location}}}


@pytest.mark.parametrize(
    ("test", "model", "message"),
    [
        ({"commands": ["echo {HOSTDRI}"]}, {}, "unknown placeholder {HOSTDRI}. Did you mean"),
        ({"commands": ["{program}"]}, {}, "--program"),
        ({"commands": ["cat {files.b}"]}, {"files": {"a": {"location": "a"}}}, "'files.a'"),
        ({"preprocess": ["ls {TGTDIR}"]}, {}, "only in a test's own"),
        ({"commands": ["echo {a}"]}, {"a": "{b}", "b": "{A}"}, "defined by itself"),
        ({"commands": ["{a0}"]}, NINEFOLD | {"a20": ""}, "grows"),
        ({"commands": ["{a0}"]}, NINEFOLD | {"a20": "x" * 999}, "grows"),
        ({"commands": ["echo 'a"]}, {}, "no closing quotation"),
        ({"commands": []}, {}, "empty"),
        ({"commands": ["echo \ud800"]}, {}, "remove the character"),
        ({}, {"files": {"a\0": {"location": "spec.json"}}}, "remove the character"),
        ({}, {"deep": json.loads("[" * 99 + "]" * 99)}, "nested too deep"),
        ({}, {"repeat": "10/2"}, "no arithmetic"),
        ({}, {"repeat": 0}, "whole number"),
        ({"statistics": ["p101"]}, {}, "unknown statistic"),
        (output("{TGTDIR}/../o"), {}, "not a name within"),
        (output("/etc/hostname"), {}, "not a name within"),
        ({}, {"files": {"a": {"filename": "../a", "location": "a"}}}, "not a name within"),
        ({}, {"files": {"a": {"location": "absent"}}}, "there is no file"),
        ({}, {"files": {"a": {"location": "//a"}}}, "--root_model_dir"),
        ({}, {"files": {"a": {"location": "spec.json", "md5": "0" * 32}}}, "the checksum of"),
        ({"preprocess": ["earbench:lsit"]}, {}, "Did you mean 'earbench:list'"),
        ({"preprocess": ["earbench:cut --labels x"]}, {}, "required: --output"),
        ({"preprocess": ["{FAIPEPROOT}/coco.py"]}, {}, "is not built in"),
    ],
)  # fmt: skip
def test_a_mistake_is_named_before_anything_runs(tmp_path, test, model, message):
    first = {"commands": [f"touch {tmp_path}/ran"]}
    spec = write_spec(tmp_path, [first, {"commands": ["true"]} | test], **model)
    with pytest.raises(EarbenchError) as caught:
        run_batch(spec)
    assert message in str(caught.value)
    assert not (tmp_path / "ran").exists()


def test_a_list_gives_its_defaults_to_each_model_and_may_not_include_itself(tmp_path):
    program = write_script(tmp_path / "p", f"echo '{observer('latency', 'X')}' | sed s/X/$#/")
    (tmp_path / "sub").mkdir()
    old_style = [{"arguments": "{n}"}, {"command": "{program}", "postproces": {}}]
    write_spec(tmp_path / "sub", old_style, "a.json")
    write_spec(tmp_path / "sub", {"commands": ["{program} {n}"]}, "b.json", n="1 2 3")
    listed = {
        "meta": {"n": "1 2", "command_args": "-x"},
        "benchmarks": ["sub/a.json", "sub/b.json"],
    }
    (tmp_path / "all.json").write_bytes(json.dumps(listed, indent=1).encode("utf-8-sig"))
    run = run_batch(tmp_path / "all.json", program=program)
    assert [figure(run, "NET latency", suite=x) for x in ("0", "1", "0 (2)")] == [3, 1, 4]
    assert "Is it `postprocess`?" in run.warnings[0]
    (tmp_path / "all.json").write_text('{"benchmarks": ["sub/../all.json"]}')
    with pytest.raises(EarbenchError, match="includes itself"):
        run_batch(tmp_path / "all.json")
    for number in range(60):
        (tmp_path / f"{number}.json").write_text(f'{{"benchmarks": ["{number + 1}.json"]}}')
    with pytest.raises(EarbenchError, match="within over 50 lists"):
        run_batch(tmp_path / "0.json")


@pytest.fixture
def server(tmp_path):
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}", requests
        httpd.shutdown()


def test_a_model_is_fetched_once_checked_and_may_be_put_in_the_cache(tmp_path, server):
    address, requests = server
    served, cache = tmp_path / "net.pb", tmp_path / "cache"
    served.write_text("weights")
    md5 = hashlib.md5(b"weights").hexdigest()
    files = {"net": {"filename": "net.pb", "location": f"{address}/net.pb", "md5": md5}}
    spec = write_spec(tmp_path, {"commands": ["grep -qx weights {files.net}"]}, files=files)
    written, run = spec.read_bytes(), partial(run_batch, spec, model_cache=cache)
    assert (run().exit_code, run().exit_code, len(requests)) == (0, 0, 1)
    (cache / md5 / "net.pb").write_text("rotten")
    assert (run().exit_code, len(requests)) == (0, 2)

    (cache / md5 / "net.pb").unlink()
    served.write_text("other weights")
    with pytest.raises(EarbenchError, match=f"not md5:{md5}.* copy it to {cache}/net.pb"):
        run()
    (cache / "net.pb").write_text("weights")
    assert (run().exit_code, len(requests), spec.read_bytes()) == (0, 3, written)


@given(st.lists(st.integers(1, 1000), min_size=1, max_size=30))
def test_statistics_agree_with_scipy(values):
    observed = Observed()
    observed.read("\n".join(observer("t", str(value)) for value in values).encode())
    expected = {
        "mean": stats.tmean(values),
        "p10": stats.scoreatpercentile(values, 10),
        "p99.5": stats.scoreatpercentile(values, 99.5),
        "stdev": np.sqrt(np.mean(np.square(values - np.mean(values)))),
        "MAD": stats.median_abs_deviation(values),
        "cv": np.std(values) / np.mean(values),
    }
    assert {x: statistic(x, observed.metrics["NET t"]) for x in expected} == pytest.approx(expected)


def test_metric_lines_of_every_form_accumulate_over_batches_and_stages(tmp_path):
    summary = {"type": "S", "metric": "x", "unit": "ms", "summary": {"mean": 2, "p0": 1, "p50": 2}}
    lines = [
        f"I0101 log.cc:1] {observer('latency', 'X', 'Caffe2Observer')}\r",
        observer("drawn", 0) + '\rCaffe2Observer {"conv": {"flops": {"value": "5", "unit": "G"}}}',
        f"PyTorchObserver {json.dumps(summary)}",
        'PyTorchObserver {"type": "NET", "metric": "build", "info_string": "v2"}',
        observer("mixed", 1),
        observer("mixed", 1, unit="s"),
        observer("latency", "fast"),
        observer("latency", float("nan")),
        observer("latency", 1e308),
        "PyTorchObserver {cut",
    ]
    (tmp_path / "lines").write_text("\n".join(lines))
    (tmp_path / "host").write_text(observer("prepare", 9))
    test = {
        "preprocess": ["cat {SPECDIR}/host"],
        "commands": ["sh -c 'sed s/X/1{INDEX}/ {SPECDIR}/lines >&2'"],
    }
    run = run_batch(write_spec(tmp_path, test, repeat=3))
    latency = [figure(run, "NET latency", x) for x in (None, "p0", "p10", "p100", "MAD")]
    assert latency == pytest.approx([11, 10, 10.2, 12, 1])
    assert measured(run, "NET latency").better == "lower"
    assert (figure(run, "conv flops"), figure(run, "NET prepare")) == (5, 9)
    assert [figure(run, "S x", x) for x in (None, "p0", "p50")] == [2, 1, None]
    assert figure(run, "NET mixed") is None
    assert "12 malformed" in run.warnings[-1]
