"""How much shorter than its reference an output may be, since only their overlap is measured."""

_ALLOWED_SHARE, _ALLOWED_S = 0.1, 0.1


def allowed_shortfall_s(reference_s: float) -> float:
    """Return the seconds that an output may lack, as when a model drops its last block."""
    return max(_ALLOWED_S, reference_s * _ALLOWED_SHARE)
