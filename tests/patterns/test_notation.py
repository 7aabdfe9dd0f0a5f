import pytest
from hypothesis import given
from hypothesis import strategies as st

from earbench.errors import EarbenchError
from earbench.patterns import chord, cluster, leader_words, note, pattern, press, release, tap_dance
from earbench.patterns.notation import parse_tokens


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("(A) -> [B,C]{D , E}", [note("A"), chord("B", "C"), cluster("D", "E")]),
        ("(A A) (B (C B)", [press("A"), release("A"), press("B"), press("C"), release("B")]),
        ("(owl (frog owl)", [press("owl"), press("frog"), release("owl")]),
        ("(owl->frog)", [press("owl"), release("frog")]),
        (
            """("great owl") → ('a, (b)') (“c d”)""",
            [note("great owl"), note("a, (b)"), note("c d")],
        ),
        ("(Cooper's) (black-cap) (C#4)", [note("Cooper's"), note("black-cap"), note("C#4")]),
    ],
)
def test_spellings(text, tokens):
    assert list(parse_tokens(text)) == tokens


@pytest.mark.parametrize(
    ("text", "column", "words"),
    [
        ("owl -> frog", 1, "as in (owl)"),
        ("(great owl)", 8, '"great owl"'),
        ("[tree frog, owl]", 7, '"tree frog"'),
        ("(A) -> [B, C", 13, "the ] that closes column 8"),
        ("{A, B]", 6, "the } that closes"),
        ("(A) ->", 7, "not the end"),
        ("(A) -> -> (B)", 8, "expected a token"),
        ("(A, B)", 3, "[A, B]"),
        ("(A) []", 6, "the name of an input"),
        ("(B) [A, a]", 5, "twice"),
        ('(A) ("B)', 6, "quote"),
        ('("")', 2, "empty"),
        ("(A)" * 5000, 3001, "at most 1,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_errors_point_at_the_column(text, column, words):
    with pytest.raises(EarbenchError) as raised:
        parse_tokens(text)
    message, shown, caret = str(raised.value).split("\n")
    assert message.startswith(f"column {column}: ")
    assert words in message
    assert shown[caret.index("^") :][:1] == text[column - 1 : column]


names = st.text("ab'\"“”‘’ ->()[,→", min_size=1, max_size=6).map(str.strip).filter(bool)
groups = st.lists(names, min_size=1, max_size=3, unique=True)
tokens = st.one_of(
    *(names.map(make) for make in (note, press, release)),
    *(groups.map(lambda members, make=make: make(*members)) for make in (chord, cluster)),
)


@given(st.lists(tokens, min_size=1, max_size=4))
def test_what_is_printed_reads_back(row):
    assert list(parse_tokens(str(pattern(row)))) == row


def test_words_spell_letters_or_names():
    first, second = leader_words("[A, B]", {"go": "x", "do re": "y"})
    assert (str(first), str(second)) == ("[A, B] -> (g) -> (o)", "[A, B] -> (do) -> (re)")


def test_only_unambiguous_beginnings_abbreviate():
    words = leader_words("", {"bart": "t", "BAZZA": "z", "c": "c"}, abbreviate=True)
    assert [dict(word.token_actions) for word in words] == [{3: "t"}, {3: "z", 4: "z"}, {}]


@pytest.mark.parametrize(
    ("define", "words"),
    [
        (lambda: pattern(""), "is empty"),
        (lambda: pattern("(A)", pedantic=[0]), "pedantic names token 0"),
        (lambda: pattern("(A)", "x", token_actions={1: "y"}), "two actions"),
        (lambda: tap_dance("(A) (B)", {1: "x"}), "one token"),
        (lambda: tap_dance("(A)", {10**9: "x"}), "counts from 1"),
        (lambda: leader_words("(A)", {" ": "x"}), "one letter"),
    ],
)
def test_bad_definitions(define, words):
    with pytest.raises(EarbenchError, match=words):
        define()
