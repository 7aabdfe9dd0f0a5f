"""The search algorithms.

Patterns are merged into a `tree`, whose tokens follow `rules`. A tree of plain notes is searched
by `note_lines` or, for arrays, by `table` and `columnar`. Any other is searched by an `automaton`.

Note lines use failure links, which are built in advance. The automaton advances all attempts
together, is built as it is needed, and has a bounded cache. Neither looks at the waiting events
again after a failure, which is why the time is linear.
"""
