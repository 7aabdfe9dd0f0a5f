"""Keeping passwords and keys out of everything that earbench records or prints.

A secret is the value of an `{env:NAME}`, or a value whose name says key, token, secret or
password. Where earbench knows its place, as in a command or a setting, a stand-in is recorded.
A tool may also repeat it, so each secret is registered for the life of the process, and text that
comes from tools is searched for it.
"""
