"""The words in what a recogniser returns, prints or saves for one recording."""

import re
from collections.abc import Iterator
from typing import Any

from earbench.errors import EarbenchError
from earbench.formats.speech import subtitles
from earbench.formats.text import quoted

# Whisper and most others, whisper.cpp, pocketsphinx, and the lists that hold timed pieces.
_KEYS = ("text", "transcript", "transcription", "t", "segments", "chunks", "results", "word")
_MOST_DEPTH = 8
_CLOCK = r"\d+(?::\d\d){1,2}[.,]\d+"
_timed_lines = re.compile(rf"^\[{_CLOCK} --> {_CLOCK}\](.*)$", re.MULTILINE).findall


def text_in(value: Any, depth: int = 0) -> str:
    """Return the words in a value: a text, an object that has one, or a list of such pieces."""
    if isinstance(value, str):
        return value
    if depth < _MOST_DEPTH and isinstance(value, list):
        return " ".join(filter(None, (text_in(x, depth + 1).strip() for x in value)))
    if depth < _MOST_DEPTH and isinstance(value, dict):
        if isinstance(choices := value.get("alternatives"), list):
            return text_in(choices[:1], depth + 1)
        for key in _KEYS:
            if isinstance(value.get(key), str | list):
                return text_in(value[key], depth + 1)
    raise EarbenchError(f'expected text, or an object with "text", not {quoted(value)}.')


def timed_text(text: str, name: str) -> tuple[str, str] | None:
    """Return the words and the format of subtitles, or of the timed lines that Whisper prints."""
    if "-->" in text and (lines := _timed_lines(text)):
        return text_in(lines), "whisper"
    if not (cues := subtitles.parse(text, name, {})):
        return None
    texts = [str(label or "") for label in cues.events.label.tolist()]
    # Captions that scroll, as YouTube's do, have times on their words and repeat each line.
    if cues.format == "webvtt" and "</c>" in text and re.search(rf"<{_CLOCK}>", text):
        texts = list(_without_repeats(texts, (cues.events.end - cues.events.start).tolist()))
    return text_in(texts), cues.format


def _without_repeats(texts: list[str], lengths: list[float]) -> Iterator[str]:
    """A cue of a few milliseconds shows the finished line, with which the next cue begins."""
    shown = ""
    for text, seconds in zip(texts, lengths, strict=True):
        if seconds <= 0.05:
            shown = text
        else:
            yield text.removeprefix(shown)
            shown = ""
