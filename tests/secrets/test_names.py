"""Which names say that a value is secret, and how text is masked."""

import json
import shlex
import time
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earbench.support.secrets.masker import Masker, Secret
from earbench.support.secrets.named import hide_in_settings, hide_in_text, hide_in_words, is_secret

VALUE = "s3cR3t-Value_9"


@pytest.mark.parametrize(
    "name",
    ["key", "api_key", "APIKEY", "apiKey", "x-api-key", "HF_TOKEN", "clientSecret", "PGPASSWORD"],
)
def test_these_names_say_secret(name):
    assert is_secret(name, VALUE)


@pytest.mark.parametrize("name", ["OPENAIKEY", "subscriptionkey", "tokenid", "passwordhash"])
def test_where_words_run_together_the_value_decides(name):
    assert hide_in_settings({name: VALUE}, []) == {name: "***"}
    assert hide_in_text(f"t --{name} {VALUE} -v", []) == f"t --{name} *** -v"
    assert not is_secret(name, "owl")


def test_a_key_may_start_with_a_dash():
    assert hide_in_words(["--api-key", f"-{VALUE}", "-v"], []) == ["--api-key", "***", "-v"]
    assert hide_in_text(f"t --api-key -{VALUE} -v", []) == "t --api-key *** -v"


def test_a_special_token_stays_a_label():
    masker, found = Masker(), []
    hide_in_settings({"unknown_token": "[noise]"}, found)
    masker.add(found)
    assert masker.result("[noise]") == "[noise]"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, VALUE) for name in ("keyword", "monkey", "keyboard", "tokenizer", "key_file")),
        *(("key", value) for value in ("C", "F# minor", "Bb", "C4", 60, "", "songs/a.wav")),
        ("max_tokens", 5),
        ("token_dropout", 1e-5),
        ("max_tokens", 100_000),
        ("use_token", True),
        ("token", "{env:T}"),
    ],
)
def test_these_are_harmless(name, value):
    assert not is_secret(name, value)


@pytest.mark.parametrize(
    "line",
    [
        "t --api-key=@ a.wav",
        "t --token @ a.wav",
        "t -password @",
        "t 'Server=db;Pwd=@'",
        "env API_KEY=@ t",
        "t --set secret=@",
        "t -H 'Authorization: Bearer @'",
        "t '--header=X-Api-Key: @'",
        """t --string_map '{"n": 1, "token": "@"}'""",
        "sh -c 'API_KEY=@; t --token \"@\" a.wav'",
        "t https://me:@@example.org/a",
        "t 'https://example.org/a?n=1&access_token=@&m=2'",
    ],
)
def test_a_command_loses_its_secret_and_nothing_else(line):
    def words(value):
        return shlex.split(line.replace("@", value).replace(value * 2, f"{value}@"))

    found = []
    assert hide_in_words(words(VALUE), found) == words("***")
    assert {secret.value for secret in found} == {VALUE}


@pytest.mark.parametrize(
    "line",
    [
        "t --key C --max-tokens 5 --keyword owl --no-token a.wav --token --verbose",
        "t /data/key=dawn/a.wav --token {source} --key-file id.txt",
        "sh -c 't --token \"$TOKEN\" https://example.org:8080/a?key=a.wav'",
        "t -H 'Authorization: Bearer {env:TOKEN}' --key={env:API_KEY}",
    ],
)
def test_a_harmless_command_is_unchanged(line):
    assert hide_in_words(shlex.split(line), []) == shlex.split(line)


def test_settings_are_hidden_at_any_depth():
    def config(value):
        nested = {"auth": [{"token": value}], "credentials": {"user": value}, "api_keys": [value]}
        nested |= {"keys": {"live": value, "tune": "dorian"}}
        nested |= {"headers": [{"name": "X-Api-Key", "value": value}]}
        return {"key": "C", "args": ["--token", value], "service": nested}

    assert hide_in_settings(config(VALUE), []) == config("***")


@settings(max_examples=40)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12))
def test_a_value_is_found_however_it_is_quoted(middle):
    value = f"Zq7{middle}Xw9Kp"
    masker = Masker()
    masker.add([Secret(value, "{env:K}")])
    for text in (value, shlex.quote(value), json.dumps(value), quote(value, safe=""), repr(value)):
        masked = masker.message(f"bad key {text}.")
        assert masked.strip("bad key.'\"") in ("{env:K}",), masked
        assert masker.message(masked) == masked


def test_a_value_that_was_cut_is_masked():
    masker = Masker()
    masker.add([Secret("sk-4f9a81c07be2d5536a", is_certain=True)])
    assert masker.message("7be2d5536a, then 'sk-4f9a81c0...'") == "***, then '***...'"


def test_short_and_ordinary_values_leave_other_text_alone():
    masker = Masker()
    masker.add([Secret("1", "{env:GPU}"), Secret("cuda", "{env:D}"), Secret("minor")])
    masker.add([Secret("precision", "{env:METRIC}"), Secret("/data/owls", "{env:DATA}")])
    assert (
        masker.message("code 1 on cuda: barracuda, minor") == "code 1 on {env:D}: barracuda, minor"
    )
    assert masker.result("precision of /data/owls/a.wav") == "precision of /data/owls/a.wav"


@pytest.mark.parametrize("unit", ["key", "key=", "a:", "://", '"key":"', "--token ", "?key="])
def test_long_text_takes_no_long_time(unit):
    began = time.process_time()
    hide_in_text("http://h" + unit * (120_000 // len(unit)), [])
    assert time.process_time() - began < 5
