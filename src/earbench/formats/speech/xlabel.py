"""The label files of ESPS xlabel, which Festival, CMU Arctic and the Buckeye corpus use.

Below a header that ends with `#`, a line is `end colour label`. Each segment starts where the one
before it ended, and the first at 0.
"""

import re
from collections.abc import Iterator, Mapping

from earbench.formats.annotations import Annotations
from earbench.formats.fields.known_fields import interpret_known
from earbench.formats.tables.delimited import split_rows
from earbench.formats.tables.table import Row, Table

_HEAD_CHARACTERS = 2048
# The colour is one of a few numbers of a palette, which tells these lines from `start end label`.
_LINE = r"\s*+\d++\.\d++[ \t]++(?:26|76|100|12\d)(?!\S).*+"
_header_end = re.compile(rf"^#[ \t]*+\n(?=(?:{_LINE}){{2}}|{_LINE}\s*+\Z)", re.MULTILINE).search


def parse(text: str, name: str, columns: Mapping[str, str]) -> Annotations | None:
    """Read ESPS xlabel.

    Festival, CMU Arctic and Buckeye use this format. Each line gives the end of a segment, which
    starts where the last one ended. If a label has several fields with `;` between them, the first
    is taken.
    """
    header = _header_end(text, 0, _HEAD_CHARACTERS)
    if header is None:
        return None

    def rows() -> Iterator[Row]:
        start = "0"
        for line, words in split_rows(text, " ", name, skip=text.count("\n", 0, header.end())):
            yield line, [start, words[0], " ".join(words[2:]).partition(";")[0]]
            start = words[0]

    table = Table.from_rows(name, ("start", "end", "label"), rows())
    return interpret_known(table, columns, "xlabel")
