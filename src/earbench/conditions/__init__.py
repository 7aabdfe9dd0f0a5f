"""Seeded changes to audio that also map times and frequencies, so that annotations stay true."""

from earbench.conditions.condition import Condition
from earbench.conditions.degraded import Degraded
from earbench.conditions.effect import Effect, Parameter
from earbench.conditions.notation import parse_conditions
from earbench.conditions.writing import write_audio

__all__ = ["Condition", "Degraded", "Effect", "Parameter", "parse_conditions", "write_audio"]
