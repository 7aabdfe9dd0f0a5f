"""Keeping passwords and keys out of everything that earbench records or prints.

A secret is the value of an `{env:NAME}`, or a value whose name says key, token, secret or
password. Where earbench knows its place, as in a command or a setting, a stand-in is recorded.
A tool may also repeat it, so each secret is registered for the life of the process, and text that
comes from tools is searched for it.
"""

from earbench.support.secrets.masker import (
    KNOWN,
    MASK,
    Masker,
    Secret,
    seal,
    slow_digest,
)
from earbench.support.secrets.named import (
    hide_in_command,
    hide_in_settings,
    hide_in_text,
    hide_in_urls,
    hide_in_words,
    is_certain,
    is_secret,
    register_environment,
)
from earbench.support.secrets.variables import (
    PLACEHOLDER,
    Settings,
    as_written,
    fill_variables,
    read_variable,
)

__all__ = [
    "KNOWN",
    "MASK",
    "PLACEHOLDER",
    "Masker",
    "Secret",
    "Settings",
    "as_written",
    "fill_variables",
    "hide_in_command",
    "hide_in_settings",
    "hide_in_text",
    "hide_in_urls",
    "hide_in_words",
    "is_certain",
    "is_secret",
    "read_variable",
    "register_environment",
    "seal",
    "slow_digest",
]
