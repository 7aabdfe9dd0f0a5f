"""A run's tables in LaTeX, for a paper."""

import re

from earbench.core.details.comparison import Comparison
from earbench.report import words
from earbench.report.comparison import comparison_tables
from earbench.report.tables import Table, headline_table, subject_groups
from earbench.runs import Run

# Braces keep a bracket or a star from being read as an option of the row's end before it.
_ESCAPES = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[*"},
    "\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}",
    "<": "$<$", ">": "$>$", "|": "$|$", "×": r"$\times$", "²": "$^2$", "−": "$-$", "±": r"$\pm$",
    "≈": r"$\approx$", "→": r"$\to$", "≤": r"$\le$", "≥": r"$\ge$", "ε": r"$\epsilon$",
}  # fmt: skip
_MINUS = re.compile(r"(?<![\w.])-(?=\d)")


def render_latex(run: Run) -> str:
    """Return the headline tables, or those of a comparison, with every interval."""
    if comparison := Comparison.first(run.details):
        tables = list(comparison_tables(comparison))
    else:
        tables = [headline_table(*group, is_wide=True) for group in subject_groups(run).items()]
    head = f"% Run {_text(run.id)}. These tables need \\usepackage{{booktabs,graphicx}}."
    return "\n\n".join([head, *map(_table, tables)]) + "\n"


def _table(table: Table) -> str:
    columns = ("l" * table.text_columns).ljust(len(table.header), "r")
    header, *body = (" & ".join(map(_text, row)) + r" \\" for row in table.text_rows())
    caption = " ".join([f"{table.title}.", *table.notes] if table.title else table.notes)
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_text(caption)}}}",
        # With graphicx, a table that is too wide shrinks. Without it, the table still compiles.
        r"\providecommand{\resizebox}[3]{#3}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def _text(text: str) -> str:
    text = _MINUS.sub("−", " ".join(words.printable(text).split()))
    return "".join(_ESCAPES.get(character, character) for character in text)
