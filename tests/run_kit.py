"""Checking runs that an earlier release stored."""


def assert_kept(old, new):
    """A later release may add keys, but may lose or change none."""
    if isinstance(old, dict):
        for key in old:
            assert_kept(old[key], new[key])
    elif isinstance(old, list):
        for pair in zip(old, new, strict=True):
            assert_kept(*pair)
    else:
        assert old == new
