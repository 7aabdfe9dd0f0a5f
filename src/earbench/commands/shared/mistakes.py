"""What it takes to show a case's mistakes again: the rules that judged it, and what was heard."""

from earbench.core.details.comparison import HeardAudio
from earbench.core.details.scoring import ScoringRules
from earbench.core.events import NO_EVENTS
from earbench.runs import CLEAN, CaseRecord, Run
from earbench.scoring import EventVerdicts, Scoring
from earbench.scoring.explanations import Explainer


class Rules:
    """The options by which each tool of a run was scored against label tables."""

    def __init__(self, run: Run) -> None:
        self._scorings: dict[tuple[object, object], Scoring] = {}
        for where, rules in ScoringRules.among(run.details):
            key = where.get("suite", ""), where.get("tool")
            if rules.options and key not in self._scorings:
                self._scorings[key] = Scoring(**rules.options)

    def scoring_of(self, case: CaseRecord) -> Scoring | None:
        """Return the options that judged a case, or None if the run does not record them."""
        return self._scorings.get((case.suite, case.tool))

    def explainer(self, case: CaseRecord, verdicts: EventVerdicts) -> Explainer:
        """Return what explains the verdicts of a case."""
        return Explainer(verdicts, self.scoring_of(case), case.truth or NO_EVENTS, case.found)


def heard_by(case: CaseRecord) -> HeardAudio:
    """Return what remakes the sound that a case's tool was given, or that it made itself."""
    audio = case.made or case.audio
    return HeardAudio(
        audio.path,
        audio.digest,
        (case.excerpt[0], case.excerpt[1]) if case.excerpt else None,
        case.condition,
        case.condition_folder,
        # The seed changes nothing in clean audio, which all suites can then share.
        0 if case.condition == CLEAN else case.seed,
        case.duration or 0,
        audio.sample_rate or 0,
    )
