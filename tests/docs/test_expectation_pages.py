"""The page on expectations."""

import re

from pages import calls, quoted, table, written
from suite_kit import counts, judge_yaml

from earbench.entries.values import parse_range


def test_expectations(tmp_path):
    entries, when = written("reference/expectations.md", "yaml")
    expect = entries.removeprefix("expect:\n")
    hoots = [(start, start + 0.7, "boobook", 0.9, 450, 800) for start in (1.2, 4, 6)]
    heard = calls(*hoots, (8, 8.2, "tree frog", 0.8))
    assert counts(judge_yaml(tmp_path, heard, f"{expect}  - {when}")) == (3, 0, 0)
    late = judge_yaml(tmp_path, calls((1.5, 2, "boobook", None, 450, 800)), expect)
    [failure] = written("reference/expectations.md", "text")
    assert late.cases[0].checks[0].reason == failure.splitlines()[1].strip()


def test_the_forms_of_values_accept_what_the_table_says():
    rows = [
        row
        for row in table("reference/expectations.md", "Values")
        if re.match(r"[\d.]+ to", row[2])
    ]
    assert len(rows) == 3
    for forms, in_ascii, accepted in rows:
        for form in quoted(forms + in_ascii):
            assert parse_range(form)[1:3] == tuple(map(float, accepted.split(" to ")))
