"""`{env:NAME}`: a value that is read from the environment when a suite loads."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from earbench.errors import EarbenchError
from earbench.support.secrets.masker import KNOWN, Secret, seal
from earbench.support.secrets.named import hide_in_settings, hide_in_urls, is_certain

PLACEHOLDER = re.compile(r"\{env: ?([A-Za-z_]\w*)\}", re.IGNORECASE | re.ASCII)


def read_variable(name: str) -> Secret:
    """Return the value of an environment variable, and make it known as a secret."""
    stand_in = f"{{env:{name}}}"
    if name not in os.environ:
        raise EarbenchError(
            f"{stand_in}: the environment variable {name} is not set. Try: export {name}=..."
        )
    secret = Secret(os.environ[name], stand_in, is_certain(name))
    # Such a variable may be a URL, of which a tool may repeat only the password.
    parts: list[Secret] = []
    hide_in_urls(secret.value, parts)
    KNOWN.add([secret, *parts])
    return secret


def as_written(value: Any) -> Any:
    """Without quotes, YAML reads `{env:NAME}` as a mapping. Return the text that was meant."""
    if isinstance(value, Mapping) and len(value) == 1:
        [(key, item)] = value.items()
        if not item and PLACEHOLDER.fullmatch(f"{{{key}}}"):
            return f"{{{key}}}"
    return value


def fill_variables(data: Any, found: list[Secret]) -> Any:
    """Fill each `{env:NAME}` in text, lists and mappings. Append the values to `found`."""

    def value_of(match: re.Match[str]) -> str:
        found.append(read_variable(match[1]))
        return found[-1].value

    return _map_texts(data, lambda text: PLACEHOLDER.sub(value_of, text))


class Settings(dict[str, Any]):
    """A tool's settings with their true values. `shown` is what may be recorded of them."""

    def __init__(
        self,
        values: Mapping[str, Any] | None = None,
        shown: Mapping[str, Any] | None = None,
        secrets: Sequence[Secret] = (),
    ) -> None:
        super().__init__(values or {})
        self.shown, self.secrets = dict(shown or {}), tuple(secrets)

    @classmethod
    def of(cls, written: Mapping[str, Any]) -> Self:
        """Fill in the variables, and make every secret known."""
        if isinstance(written, cls):
            return written
        secrets: list[Secret] = []
        values = {key: fill_variables(item, secrets) for key, item in written.items()}
        shown = hide_in_settings({key: _map_texts(x, str) for key, x in written.items()}, secrets)
        KNOWN.add(secrets)
        return cls(values, shown, secrets)

    def converted(self, values: Mapping[str, Any]) -> Self:
        """Return the same settings with other values, such as numbers in place of text."""
        shown = {
            key: x if self.shown[key] == self[key] else self.shown[key] for key, x in values.items()
        }
        return type(self)(values, shown, self.secrets)

    def definition(self, key: str) -> dict[str, Any]:
        """Return the part of a tool's definition that stands for these settings."""
        sealed = {f"{key}_{name}": digest for name, digest in seal(self.secrets).items()}
        return {key: self.shown, **sealed}


def _map_texts(data: Any, change: Callable[[str], str]) -> Any:
    data = as_written(data)
    if isinstance(data, Mapping):
        return {key: _map_texts(item, change) for key, item in data.items()}
    if isinstance(data, list):
        return [_map_texts(item, change) for item in data]
    return change(data) if isinstance(data, str) and PLACEHOLDER.search(data) else data
