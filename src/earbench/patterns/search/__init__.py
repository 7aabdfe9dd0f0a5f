"""The search algorithms.

Patterns are merged into a `tree`, whose tokens follow `rules`. A tree of plain notes is searched
by `note_lines` or, for arrays, by `table` and `columnar`. Any other is searched by an `automaton`.
"""
