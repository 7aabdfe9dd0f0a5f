"""`earbench devices`: what is attached, and what a target can measure."""

from collections.abc import Sequence
from contextlib import closing

from earbench.errors import ToolError
from earbench.targets.addresses import THIS_MACHINE, Address, Attached, list_devices, parse_address
from earbench.targets.remote import RemoteTarget
from earbench.targets.target import LOCAL


def describe_devices(targets: Sequence[str] = ()) -> list[Attached]:
    """Connect to these targets and describe them or, without any, list what is attached."""
    addresses = dict.fromkeys(map(parse_address, targets))
    return [_examine(address) for address in addresses] or list_devices()


def _examine(address: Address) -> Attached:
    if address.kind == LOCAL:
        return THIS_MACHINE
    try:
        with closing(RemoteTarget(address)) as target:
            abilities = target.abilities
    except ToolError as error:
        return Attached(str(address), address.kind, False, str(error).removeprefix(f"{address}: "))
    facts, free = abilities.description, abilities.free_bytes
    measures = ["time", "CPU time"] * (abilities.clock is not None)
    measures += ["memory"] * (abilities.can_measure_memory and bool(measures))
    parts = [
        facts["processor"],
        facts["system"],
        facts["machine"],
        facts["cores"] and f"{facts['cores']} cores",
        None if free is None else f"{free / 1e6:,.0f} MB free",
    ]
    about = f"{', '.join(filter(None, parts))}; measures {', '.join(measures) or 'nothing'}"
    return Attached(str(address), address.kind, True, about)
