"""Word error rates against jiwer, and the files that transcripts come in."""

import json
import random

import jiwer
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from suite_kit import value

from earbench import EarbenchError, compare, score_text
from earbench.report import render
from earbench.scoring.text.alignment import align, count_errors
from earbench.scoring.text.normalising import normalizer

sentences = st.lists(st.sampled_from(["a", "b", "cat", "é", "the"]), max_size=12).map(" ".join)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(sentences.filter(bool), sentences)
def test_counts_equal_jiwers(said, heard):
    ours, theirs = count_errors(said, heard), jiwer.process_words(said, heard)
    assert ours[1:4] == (theirs.substitutions, theirs.deletions, theirs.insertions)
    assert ours.character_errors / ours.characters == jiwer.cer(said, heard)
    stretches = align(said, heard)
    assert " ".join(x.said for x in stretches).split() == said.split()
    assert (
        " ".join(x.said if x.heard is None else x.heard for x in stretches).split() == heard.split()
    )


@pytest.mark.parametrize(
    ("text", "spelt"),
    [
        ("“It’s well-known,” he said—'twice'.", "it's well known he said twice"),
        ("STRASSE Straße ﬁne Ｗide", "strasse strasse fine wide"),
        ("cafe\u0301 CAFÉ", "café café"),
        ("नमस्ते, दुनिया।", "नमस्ते दुनिया"),
        ("สวัสดี\u200bครับ!", "สวัสดี ครับ"),
    ],
)
def test_the_default_normalisation(text, spelt):
    assert normalizer("basic")(text) == spelt


@pytest.mark.slow
def test_english_is_whispers():
    from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

    texts = [
        "Mr. Smith won't pay twenty-five dollars, um, [noise] 'cause it's kinda 3rd rate.",
        "The cause of 1960s",
    ]
    assert list(map(normalizer("english"), texts)) == [
        EnglishTextNormalizer({})(x).strip() for x in texts
    ]
    assert normalizer("english")("Colour") == "color"


SAID = {"u1": "Hello, world.", "u2": "Start, stop and go", "u3": ""}
HEARD = {"u2": "start stop go", "u1": "hello word", "u3": "thank you"}


def listing(name, head, line):
    return lambda texts: {name: head + "".join(line(*x) + "\n" for x in texts.items())}


def each(ending, content):
    return lambda texts: {f"{name}{ending}": content(text) for name, text in texts.items()}


FORMS = {
    "beside": each(".txt", str),
    "kaldi": listing("text", "", "{} {}".format),
    "librispeech": listing("1-2.trans.txt", "", lambda name, text: f"{name} {text.upper()}"),
    "any name": listing("list.txt", "", "{}\t{}".format),
    "common voice": listing(
        "test.tsv", "client_id\tpath\tsentence\tup_votes\n", "x\t{}.mp3\t{}\t2".format
    ),
    "manifest": listing(
        "m.jsonl", "", lambda x, y: json.dumps({"audio_filepath": f"/d/{x}.wav", "text": y})
    ),
    "spreadsheet": listing("t.csv", "Title\n\nFile;Text\n", '{}.WAV;"{}"'.format),
    "srt": each(".srt", lambda x: f"1\n00:00:00,000 --> 00:00:01,000\n<i>{x}</i>\n" if x else ""),
    "vtt": each(
        ".vtt", lambda x: f"WEBVTT\n\n00:00.000 --> 00:01.000\n<v Al>{x}\n" if x else "WEBVTT\n"
    ),
    "whisper": each(
        ".json", lambda x: json.dumps({"text": f" {x}", "segments": [], "language": "en"})
    ),
}


def saved(folder, form, texts):
    folder.mkdir()
    for name, content in FORMS[form](texts).items():
        (folder / name).write_text(content)
    return folder


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("side", [0, 1])
def test_every_form_gives_the_same_figures(tmp_path, form, side):
    forms = [form, "kaldi"] if side else ["kaldi", form]
    run = score_text(
        saved(tmp_path / "t", forms[0], SAID), [saved(tmp_path / "h", forms[1], HEARD)]
    )
    names = (
        "words",
        "substitutions",
        "deletions",
        "insertions",
        "invented_words",
        "hallucination_rate",
    )
    assert [value(run, name) for name in names] == [6, 1, 1, 2, 2, 1]
    assert (value(run, "wer"), run.warnings) == (4 / 6, [])


def test_a_missing_output_is_deleted_and_other_names_are_refused(tmp_path):
    truth = saved(tmp_path / "t", "kaldi", SAID)
    run = score_text(truth, [saved(tmp_path / "h", "beside", {"u1": "hello world", "u3": ""})])
    assert (value(run, "deletions"), "count as deleted" in run.warnings[0]) == (4, True)
    with pytest.raises(EarbenchError, match="Name the recordings alike"):
        score_text(truth, [saved(tmp_path / "x", "beside", {"v1": "a", "v2": "b"})])


def test_the_command_and_its_report(tmp_path, earbench):
    (tmp_path / "said.txt").write_text("One <b>two</b> three")
    (tmp_path / "heard.txt").write_text("one <script> three")
    words = "score said.txt heard.txt --mode text --normalize none --report r.html"
    assert "0.667" in earbench(*words.split()).stdout
    assert (
        "<del>One &lt;b&gt;two&lt;/b&gt;</del> <ins>one &lt;script&gt;</ins> three"
        in (tmp_path / "r.html").read_text()
    )
    assert "no meaning in text mode" in earbench(*words.split(), "--iou", "0.5", code=2).stderr


def corpus(folder, seed, rate, speakers=12, spread=0.0):
    """Write a truth with speakers, and a recogniser whose error rate depends on the speaker."""
    folder.mkdir(exist_ok=True)
    rng, said, heard = random.Random(seed), ["client_id\tpath\tsentence"], []
    for speaker in range(speakers):
        own = rate * (1 + spread * rng.uniform(-1, 1))
        for number in range(10):
            said.append(f"s{speaker}\t{speaker}_{number}.mp3\t{' '.join('abcdefghij')}")
            words = ("x" if rng.random() < own else x for x in "abcdefghij")
            heard.append(f"{speaker}_{number} {' '.join(words)}")
    (folder / "truth.tsv").write_text("\n".join(said))
    (folder / "heard.txt").write_text("\n".join(heard))
    return folder / "truth.tsv", [folder / "heard.txt"]


def test_intervals_by_speaker_cover_where_speakers_differ(tmp_path):
    ends = np.array(
        [
            [
                score_text(*corpus(tmp_path, seed, 0.3, spread=1), intervals_by=x)
                .measurements[0]
                .interval
                for x in (None, "recording")
            ]
            for seed in range(40)
        ]
    )
    by_speaker, by_recording = ((ends[..., 0] < 0.3) & (ends[..., 1] > 0.3)).mean(axis=0)
    assert by_speaker >= 0.87 > by_recording


def test_the_gate_sees_a_worse_recogniser_and_another_truth(tmp_path):
    good, bad = (score_text(*corpus(tmp_path, 0, rate)) for rate in (0.1, 0.2))
    assert [compare(*x, fail_on_regression=True).exit_code for x in ((good, bad), (bad, good))] == [
        1,
        0,
    ]
    assert b"Commonest confusions" in render(bad, "html")
    truth, heard = corpus(tmp_path, 0, 0.1)
    truth.write_text(truth.read_text().replace("a b", "x b"))
    with pytest.raises(EarbenchError, match="not the same"):
        compare(good, score_text(truth, heard), fail_on_regression=True)
