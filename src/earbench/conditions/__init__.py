"""Degrading audio repeatably, to see how a tool copes with noise, codecs or changes of speed.

An effect is one kind of change. A condition is a chain of effects with their settings, written as
`speed:factor=1.05+noise:snr_db=10`. Its result says how times and frequencies moved, so that
annotations stay true.
"""

from earbench.conditions.condition import Condition
from earbench.conditions.degraded import Degraded
from earbench.conditions.effect import Effect, Parameter
from earbench.conditions.notation import parse_conditions
from earbench.conditions.writing import write_audio

__all__ = ["Condition", "Degraded", "Effect", "Parameter", "parse_conditions", "write_audio"]
