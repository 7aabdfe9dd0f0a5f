"""Every form of expectation, as written in a suite: each passes once and fails once."""

import pytest
from suite_kit import counts, judge_yaml

from earbench.errors import EarbenchError

HEARD = [
    {"start": 5, "end": 5.5, "low": 2000, "high": 3000, "label": "frog", "score": 0.3, "site": "N"},
    {"start": 1, "end": 2, "low": 400, "high": 800, "label": "Boobook", "score": 0.9, "site": "S"},
]
LONG = "bounds: {start_seconds: 1, low_hertz: 400, end_seconds: 2, high_hertz: %s}"
BOTH = "label: frog\n- label: boobook\n- "

# What follows "- " in a passing `expect`, and in a failing one.
FORMS = [
    ("bounds: [1, 400, 2, 800]", "bounds: [1.002, 400, 2, 800]"),
    ('bounds: [1.1±0.2, ">300", ≈2.05, "<900"]', 'bounds: [1.1±0.2, ">400", ≈2.05, "<900"]'),
    ('bounds: ["[1, 2)", ~100, "(1, 2]", "<=800"]', 'bounds: ["(1, 2)", ~100, "(1, 2]", "<=800"]'),
    ("bounds: [[0, 1], 400, 2, 800]", "bounds: [[0, 0.9], 400, 2, 800]"),
    (LONG % 800, LONG % 900),
    ("bounds: [1, ~, 2]", "bounds: [1, ~, 3]"),
    ("bounds: [1, ~, 2, ~]", "bounds: [0, ~, 2, ~]"),
    ("bounds: [~, 400, ~, 800]", "bounds: [~, 400, ~, 3000]"),
    ("time: [1, 2]", "time: [1, 400]"),
    ("time: {start_seconds: 5, end_seconds: 5.5}", "time: {start_seconds: 5, end_seconds: 2}"),
    ("centroid: [1.5, 600]", "centroid: [1, 400]"),
    (
        "centroid: {start_seconds: 1.5, low_hertz: 600}",
        "centroid: {start_seconds: 1.5, low_hertz: 400}",
    ),
    ("centroid: [1, ~, 2]", "centroid: [1, ~, 3]"),
    ("centroid: [1, ~, 2, ~]", "centroid: [3, ~, 4, ~]"),
    ("label: BOOBOOK", "label: boo"),
    ("label: /^BOO/", "label: /^book/"),
    ("{label: frog, time: [5, 5.5]}", "{label: frog, time: [1, 2]}"),
    ("any_label: [wren, frog]", "any_label: [wren, robin]"),
    ("any_label: [wren, /og$/]", "{label: frog, any_label: [boobook]}"),
    ("duration: 0.5", "duration: 1000"),
    ("bandwidth: 400", "bandwidth: 1"),
    ("{label: boobook, index: 1}", "{label: boobook, index: 0}"),
    ('{label: boobook, score: ">0.8"}', '{label: frog, score: ">0.8"}'),
    ("when: score > 0.5 and high < 1000", "when: score > 0.5 and high > 1000"),
    ("condition: label.startsWith('boo')", "condition: label.startsWith('oo')"),
    ("when: extra.site == 's' && end - start == 1", "when: extra['site'] == 'n' && duration == 1"),
    ("when: label in ['FROG', 'toad']", "when: label not in ['frog', 'boobook']"),
    ('when: "!(0 < abs(time - 3) < 2)"', "when: max(low, high) / 1000 > 3 or index > 1"),
    ("{label: wren, match: false}", "{label: frog, match: false}"),
    ("{label: frog, time: [1, 2], match: false}", "{time: [1, 2], match: false}"),
    ("label: frog\n- label: boobook", "label: frog\n- label: frog"),
    ("label: /^BOO/i", "label: /^book/i"),
    ("event_count: 2", "{event_count: 2, label: frog}"),
    ("no_events: false", "no_events"),
    (BOTH + "no_other_events", "no_other_events: true"),
    ("{segment_with: event_count, count: 1}", "{segment_with: event_count, count: 3}"),
    ('{segment_with: event_count, count: "[2, 2]"}', "{segment_with: event_count, count: [1, 1]}"),
    ("{segment_with: event_count, label: wren, count: 0}", "{segment_with: event_count, count: 0}"),
    (
        "{segment_with: event_count, label: frog, count: 1}",
        "{segment_with: event_count, label: frog, count: 2}",
    ),
    (
        "{segment_with: event_count, count: 3, match: false}",
        "{segment_with: event_count, count: 2, match: false}",
    ),
    ("{segment_with: no_events, match: false}", "segment_with: no_events"),
    (BOTH + "segment_with: no_other_events", "segment_with: no_other_events"),
    (BOTH + "segment_with: no_extra_events", "label: frog\n- segment_with: no_extra_events"),
    (
        "{segment_with: no_other_events, match: false}",
        BOTH + "{segment_with: no_other_events, match: false}",
    ),
]


@pytest.mark.parametrize(("passing", "failing"), FORMS)
def test_form(tmp_path, passing, failing):
    assert judge_yaml(tmp_path, HEARD, f"- {passing}").status == "passed"
    assert judge_yaml(tmp_path, HEARD, f"- {failing}").status == "failed"


@pytest.mark.parametrize(
    ("setting", "expect", "status"),
    [
        ("tolerance: 0.2", "time: [1.2, 1.8]", "passed"),
        ("tolerance: 0.2", "time: [1.3, 2]", "failed"),
        ("tolerance: 0.2", "time: [1.2±0.1, 2]", "failed"),
        ("tolerance: 0.2", "{label: frog, score: 0.4}", "failed"),
        ("tolerance: {seconds: 0.1, hertz: 50}", "bounds: [1.1, 450, 2, 750]", "passed"),
        ("tolerance: {hertz: 50}", "bounds: [1.1, 450, 2, 750]", "failed"),
        ("epsilon: 0.5", "time: [1.4±ε, 2]", "passed"),
        ("name: strict", "time: [1.4±ε, 2]", "failed"),
        ("label_aliases: [boobook]", "label: Ninox", "passed"),
        ("label_aliases: [boobook]", "label: Ninox\n- label: frog", "failed"),
        ("label_aliases: [boobook, ninox]", "label: Ninox\n- label: frog", "passed"),
        ("label_aliases: [boobook]", "label: Ninox\n- {label: wren, match: false}", "passed"),
        ("label_aliases: {ninox: [Boobook], toad: frog}", "label: ninox\n- label: toad", "passed"),
        ("label_aliases: {ninox: [Boobook]}", "{label: ninox, time: [5, 5.5]}", "failed"),
    ],
)
def test_suite_wide_settings(tmp_path, setting, expect, status):
    assert judge_yaml(tmp_path, HEARD, f"- {expect}", setting).status == status


def test_no_events_passes_on_silence(tmp_path):
    for kind in ("no_events", "no_other_events"):
        assert judge_yaml(tmp_path, [], f"- segment_with: {kind}").status == "passed"


def test_a_point_is_its_own_centre(tmp_path):
    point = [{"time": 3, "frequency": 500}]
    assert judge_yaml(tmp_path, point, "- centroid: [3, 500]").status == "passed"


def test_any_of_a_results_labels_will_do(tmp_path):
    heard = [{"start": 1, "end": 2, "tags": ["owl", "wind"]}]
    assert judge_yaml(tmp_path, heard, "- label: wind").status == "passed"


def test_labels_that_look_like_other_things_stay_text(tmp_path):
    heard = [{"start": 1, "end": 2, "label": name} for name in ("007", "no", "1.50")]
    assert (
        judge_yaml(tmp_path, heard, "- label: 007\n- label: no\n- label: 1.50").status == "passed"
    )


def test_entries_that_check_nothing_and_epsilon_are_warned_of(tmp_path):
    run = judge_yaml(tmp_path, HEARD, "-\n- {name: x, match: false}\n- time: [1±ε, 2]")
    assert run.status == "passed"
    assert [warning.split("suite.yml:")[1][:22] for warning in run.warnings] == [
        "8: this expectation ch",
        "9: this expectation ch",
        "10: ε is 0.001 here, b",
    ]


def test_a_failure_shows_the_nearest_result_and_each_miss(tmp_path):
    run = judge_yaml(
        tmp_path, HEARD, '- {name: hoot, label: owl, bounds: [1.5±0.2, ">400", 2, "<750"]}'
    )
    [check] = run.cases[0].checks
    assert (check.name, check.results) == ("hoot", [1])
    assert check.source.endswith("suite.yml:8")
    assert check.reason == (
        "the nearest result is 'Boobook' 1–2 s 400–800 Hz score 0.9: label 'Boobook' is not 'owl'; "
        "start 1 is 0.3 s below 1.5±0.2; low 400 is at the end that >400 leaves out; "
        "high 800 is 50 Hz above <750"
    )


def test_what_the_results_cannot_answer_does_not_pass(tmp_path):
    heard = [{"start": 1, "end": 2}]
    wanted = judge_yaml(tmp_path, heard, "- bounds: [1, 400, 2, 800]")
    forbidden = judge_yaml(tmp_path, heard, "- {bounds: [1, 400, 2, 800], match: false}")
    elsewhere = judge_yaml(tmp_path, heard, "- {bounds: [7, 400, 8, 800], match: false}")
    assert "it has no low" in wanted.cases[0].checks[0].reason
    assert "cannot tell" in forbidden.cases[0].checks[0].reason
    assert elsewhere.status == "passed"


@pytest.mark.parametrize(
    ("expect", "found_missed_false"),
    [
        ("label: frog", (1, 0, 0)),
        (
            "label: frog\n- segment_with: no_other_events\n- segment_with: no_other_events",
            (1, 0, 1),
        ),
        ("time: [1.5, 2]", (0, 1, 1)),
        ("time: [1.5, 2]\n- segment_with: no_other_events", (0, 1, 2)),
        ("segment_with: no_events\n- segment_with: no_other_events", (0, 0, 2)),
        ('{score: ">0", match: false}', (0, 0, 2)),
    ],
)
def test_each_result_is_counted_at_most_once(tmp_path, expect, found_missed_false):
    assert counts(judge_yaml(tmp_path, HEARD, f"- {expect}")) == found_missed_false


@pytest.mark.parametrize(
    "expression",
    [
        "__import__('os').getpid() > 0",
        "label.__class__ == 'x'",
        "9 ** 9 ** 9 > 0",
        "[x for x in label]",
        "label * 1000000000 == 'x'",
        "score",
        "score = 1",
        "label > 3",
        "(" * 300 + "score > 1" + ")" * 300,
        "-" * 900 + "score > 1",
    ],
)
def test_when_allows_only_its_small_language(tmp_path, expression):
    with pytest.raises(EarbenchError, match=r"suite\.yml:8: when: "):
        judge_yaml(tmp_path, HEARD, f'- when: "{expression}"')


def test_a_runaway_label_pattern_is_an_error_of_its_case(tmp_path):
    heard = [{"start": 1, "end": 2, "label": "a" * 60 + "!"}]
    run = judge_yaml(tmp_path, heard, "- label: /^(a|aa|a?)+$/")
    assert "took over" in run.cases[0].error.message
