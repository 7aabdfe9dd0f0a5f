"""Which conditions gate, when `--condition` names some. Clean audio always does."""

from collections.abc import Sequence
from contextlib import suppress

from earbench.core.measurements import Where
from earbench.errors import EarbenchError, suggest
from earbench.runs import CLEAN


class GatedConditions:
    """Conditions as a user names them: `noise` is all noise, and `noise:snr_db=0` one strength."""

    def __init__(self, wanted: Sequence[str], shared: Sequence[Where]) -> None:
        """Refuse a name that fits none of the conditions that both runs have."""
        self._spellings: list[str] = []
        for text in wanted:
            spellings = _spellings(text)
            if not any(_fits_figures(x, where) for x in spellings for where in shared):
                known = {str(where.get("condition", CLEAN)) for where in shared}
                raise EarbenchError(
                    f"--condition: the runs share no {text!r}. {suggest(text, known)}"
                )
            self._spellings += spellings

    def covers_figures(self, where: Where) -> bool:
        """Whether the measurements at `where` gate."""
        if not self._spellings or where.get("condition", CLEAN) == CLEAN:
            return True
        return any(_fits_figures(wanted, where) for wanted in self._spellings)

    def covers_case(self, condition: str) -> bool:
        """Whether a case gates, given its condition in the notation."""
        if not self._spellings or condition == CLEAN:
            return True
        return any(_more_settings(wanted, condition) == [] for wanted in self._spellings)


def _spellings(text: str) -> list[str]:
    """Return the text as typed, and in the proper spelling for each of its strengths."""
    from earbench.conditions import parse_conditions

    spellings = [text.strip()]
    # A sweep's name lacks its swept setting, and a condition's files may be gone by now.
    with suppress(EarbenchError):
        spellings += [condition.text for condition in parse_conditions(text)]
    return spellings


def _fits_figures(wanted: str, where: Where) -> bool:
    more = _more_settings(wanted, str(where.get("condition", CLEAN)))
    if not more or "strength" not in where:
        return more == []
    return len(more) == 1 and more[0].partition("=")[2] == str(where["strength"])


def _more_settings(wanted: str, condition: str) -> list[str] | None:
    """List the settings that are wanted and that `condition` lacks. None if the effects differ."""
    ours, theirs = (
        [step.partition(":") for step in text.casefold().split("+")] for text in (wanted, condition)
    )
    if [step[0] for step in ours] != [step[0] for step in theirs]:
        return None
    return [
        setting
        for our, their in zip(ours, theirs, strict=True)
        for setting in our[2].split(",")
        if setting and setting not in their[2].split(",")
    ]
