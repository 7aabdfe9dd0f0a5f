"""A task: the tool returns a tempo in beats per minute, which is right if it is within 4%."""

from earbench import EarbenchError
from earbench.tasks import Check, Ratio, Task, TestSection, Verdict, key

TOLERANCE = 0.04


class TempoKeys(TestSection):
    tempo: float | None = key("The true tempo, in beats per minute.", gt=0)


class Tempo(Task):
    name = "tempo"
    keys = (TempoKeys,)
    metrics = (
        Ratio(
            "tempo_accuracy",
            "accuracy within 4%",
            better="higher",
            is_headline=True,
            numerator="right",
            denominator="recordings",
        ),
    )

    def read_truth(self, test, loading):
        if test.tempo is None:
            raise EarbenchError("this test needs a `tempo`.")
        return test.tempo

    def read_output(self, raw):
        return float(raw.value)

    def to_source(self, result, degraded):
        # A condition that makes the recording longer also makes it slower.
        return result * degraded.time_scale

    def judge(self, result, truth, heard):
        is_right = result is not None and abs(result - truth) <= TOLERANCE * truth
        reason = "" if is_right or result is None else f"estimated {result:.1f}"
        check = Check(f"a tempo within 4% of {truth:g}", "truth", is_right, reason)
        return Verdict([check], counts={"right": is_right, "recordings": 1})
