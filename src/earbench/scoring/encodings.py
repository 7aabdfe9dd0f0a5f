"""Refusing labels that differ only because a file was saved in another code page.

A file that is not Unicode is read as Windows-1252, since its bytes do not say which code page they
are in. If it was Windows-1250, its `Čejka` becomes `Èejka` and matches nothing. That shows here,
where the same label is at hand from another file.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain, permutations

from earbench.core.events import fold
from earbench.errors import EarbenchError
from earbench.scoring.prepared import Prepared

_ASSUMED = "cp1252"
_CODE_PAGES = (
    *("utf-8", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258"),
    *("cp874", "cp932", "gbk", "cp949", "big5", "euc-jp", "mac-roman", "cp850", "cp437", "cp852"),
    *("cp866", "koi8-r", "iso-8859-2", "iso-8859-5", "iso-8859-7", "iso-8859-15"),
)


def check_encodings(data: Prepared) -> None:
    """Refuse a label that would match one from another source if it were decoded differently."""
    scoring = data.scoring
    chosen = [*(scoring.label_map or ()), *(scoring.labels or ())]
    if isinstance(scoring.threshold, Mapping):
        chosen += scoring.threshold
    truth = ("the truth", set(data.true_labels))
    detections = ("the detections", set(data.found_labels))
    settings = ("the label map or thresholds", set(chosen))
    pairs = [(truth, settings), (detections, settings)]
    if not scoring.collapse:
        pairs.append((truth, detections))
    for (source, own), (other, theirs) in chain.from_iterable(map(permutations, pairs)):
        doubtful = [label for label in own if not label.isascii()]
        if not doubtful:
            continue
        own_keys, their_keys = set(map(fold, own)), set(map(fold, theirs))
        unmatched = their_keys - own_keys
        for label in sorted(label for label in doubtful if fold(label) not in their_keys):
            for code_page, meant in _other_readings(label):
                if fold(meant) in unmatched:
                    raise EarbenchError(
                        f"The label {label!r} in {source} does not match {meant!r} in {other}, and "
                        f"the encoding is the cause: a file of {source} is not valid Unicode, so "
                        f"it was read as Windows-1252, but it seems to be {code_page}. Save it as "
                        "UTF-8 (in Excel, as 'CSV UTF-8')."
                    )


def _other_readings(label: str) -> Iterator[tuple[str, str]]:
    """Yield each code page in which the label's bytes are text, with that text."""
    try:
        content = label.encode(_ASSUMED)
    except UnicodeError:
        return
    # Single letters, such as the phones è and č, differ in this way by chance.
    for code_page in _CODE_PAGES if len(content) > 1 else ():
        with suppress(UnicodeError):
            yield code_page, content.decode(code_page)
