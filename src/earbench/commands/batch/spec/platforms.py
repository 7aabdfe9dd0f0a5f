"""Choosing targets, by address or by FAI-PEP's names for platforms."""

from collections.abc import Sequence

from earbench.errors import EarbenchError, suggest
from earbench.targets.addresses import list_devices, parse_address
from earbench.targets.target import LOCAL

_KINDS = {"android": "adb", "host": LOCAL, "linux": LOCAL, "mac": LOCAL, "local": LOCAL}


def choose_targets(targets: Sequence[str], platforms: str | None) -> list[str]:
    """Return the addresses to run on. Those that are given decide, if there are any."""
    kinds = []
    for platform in (platforms or "").split(",") if platforms else ():
        # What follows a slash chose FAI-PEP's build script.
        name = platform.strip().partition("/")[0].lower()
        if name not in _KINDS:
            raise EarbenchError(f"--platforms: {name!r} is not supported. {suggest(name, _KINDS)}")
        kinds.append(_KINDS[name])
    addresses = [str(parse_address(target)) for target in targets]
    for kind in () if targets else dict.fromkeys(kinds or [LOCAL]):
        addresses += [LOCAL] if kind == LOCAL else _android_devices()
    for address in addresses:
        if addresses.count(address) > 1:
            raise EarbenchError(f"--target: {address} is given twice.")
    return addresses


def _android_devices() -> list[str]:
    ready = [
        device.address for device in list_devices() if device.kind == "adb" and device.is_ready
    ]
    if not ready:
        raise EarbenchError(
            "--platforms android: adb has no device that is ready. See `earbench devices`."
        )
    return ready
