"""Mechanisms that are not particular to audio. There is one of each, so use it before writing one.

- `parallel` works in parallel, and `progress` shows how much is done.
- `lifeline` ends a child when its parent dies.
- `folders` walks a user's folder without its hidden files, and `globs` finds what a glob matches.
- `cache` keeps a value or a file under a digest.
- `dependencies` tells whether what an output depends on has changed.
- `git` asks git about a repository without changing it.
- `outputs` writes a file that a user names, and replaces only what earbench wrote.
- `secrets` reads `{env:NAME}`, and masks keys and passwords.
"""
