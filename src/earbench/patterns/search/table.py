"""A transition table for note lines, in which every failure link has been followed in advance."""

from itertools import pairwise

import numpy as np

from earbench.core.events import Indices
from earbench.patterns.search.note_lines import Lines, flatten
from earbench.patterns.search.tree import FAILED, ROOT
from earbench.patterns.tokens import Kind

MOST_CELLS = 16_000_000


class Table:
    """A row per node in which a search can stand, and a column per symbol that it sees.

    A cell is `row * width + column`. The last two columns are a time-out and the abort input.
    """

    def __init__(self, lines: Lines) -> None:
        self._lines = lines
        self._nodes = list(lines.link)
        self.shift = 0 if lines.sees_releases else 1
        """A symbol's column is the symbol shifted right by this."""
        self.width = width_of(lines)
        self.timeout, self.abort = self.width - 2, self.width - 1
        self.depth = np.array(lines.tree.depth)[self._nodes]
        self._fill()
        self._list_actions()

    def walk(self, start: int, columns: Indices) -> tuple[Indices, int]:
        """Return the cells visited from a row's first cell, and the first cell of the last row."""
        # Of the ways to index from Python, this has the fewest cache misses in a large table.
        row, following = start, self._following.data
        visited = np.empty(len(columns) + 1, np.intp)
        visited[0] = start
        rows = [row := following[row + column] for column in columns.tolist()]
        visited[1:] = np.fromiter(rows, np.intp, len(rows))
        return visited[:-1] + columns, row

    def matches_in(self, cell: int) -> list[tuple[int, int]]:
        """Return the endings that a cell decides, each after its first symbol's offset.

        Offsets count from the oldest symbol that was waiting.
        """
        lines, tree = self._lines, self._lines.tree
        row, column = divmod(cell, self.width)
        node = ancestor = self._nodes[row]
        symbols = [column << self.shift]
        while ancestor != ROOT:
            symbols.append(tree.rule[ancestor].symbol)
            ancestor = tree.parent[ancestor]
        symbols.reverse()
        if column == self.timeout:
            verdicts = []
            while node != ROOT:
                node, pops = lines.expire(node)
                verdicts += flatten(pops)
        else:
            verdicts = flatten(lines.follow(node, symbols[-1])[1])
        matches, offset = [], 0
        for verdict in verdicts:
            while symbols[offset] & 1:
                offset += 1
            if verdict != FAILED:
                matches.append((offset, verdict))
            offset += 1 if verdict == FAILED else tree.endings[verdict].length
        return matches

    def _fill(self) -> None:
        lines, tree, nodes = self._lines, self._lines.tree, self._nodes
        shape = len(nodes), self.width
        row_of = np.zeros(len(tree.parent), np.intp)
        row_of[nodes] = np.arange(len(nodes))
        link, parent = row_of[list(lines.link.values())], row_of[np.array(tree.parent)[nodes]]
        entered_by = np.array([0, *(tree.rule[node].symbol >> self.shift for node in nodes[1:])])
        pops_match = np.array([isinstance(p, int) and p != FAILED for p in lines.pops.values()])
        times_out = np.array([node in tree.on_timeout for node in nodes])
        sources, symbols = np.divmod(np.array(list(lines.branches), np.intp), lines.symbols)
        sources, targets = row_of[sources], np.array(list(lines.branches.values()), np.intp)

        following = np.zeros(shape, np.int32)
        ending = np.full(shape, FAILED, np.int32)
        late = np.zeros(shape, bool)
        # Nodes and branches are both listed shallowest first.
        levels = np.arange(self.depth[-1] + 2)
        row_bounds = pairwise(np.searchsorted(self.depth, levels))
        branch_bounds = pairwise(np.searchsorted(self.depth[sources], levels))
        for depth, bounds in enumerate(zip(row_bounds, branch_bounds, strict=True)):
            rows, own = (slice(*pair) for pair in bounds)
            if depth > 1:
                via = link[parent[rows]], entered_by[rows]
                pops_match[rows] |= pops_match[parent[rows]] | late[via] | (ending[via] >= 0)
            following[rows], ending[rows] = following[link[rows]], ending[link[rows]]
            late[rows] = late[link[rows]] | pops_match[rows, None]
            late[rows, self.timeout] |= times_out[rows]
            cells, target = (sources[own], symbols[own] >> self.shift), targets[own]
            following[cells] = row_of[np.maximum(target, ROOT)]
            ending[cells] = np.where(target < 0, ~target, FAILED)
            late[cells] = False
        late[:, self.abort] = False
        self.ending = np.where(late, FAILED, ending).ravel()
        """The ending that each cell's own symbol completes, if that is all the cell decides."""
        self.late = late.ravel()
        """Whether each cell decides a match that ended earlier; see `matches_in`."""
        self._following = (following * self.width).ravel()

    def _list_actions(self) -> None:
        endings = self._lines.tree.endings
        fired = [pattern.fired(length) for pattern, length in endings]
        self.lengths = np.array([length for _, length in endings], np.intp)
        self.action_counts = np.array(list(map(len, fired)), np.intp)
        """How many rows each ending has in the next three columns, which list endings in turn."""
        self.actions = np.array([name for each in fired for name in each.values()], object)
        self.action_offsets = np.array([at - 1 for each in fired for at in each], np.intp)
        pairs = zip(endings, fired, strict=True)
        tokens = [ending.pattern.tokens[at - 1] for ending, each in pairs for at in each]
        self.action_on_release = np.array([token.kind is Kind.RELEASE for token in tokens], bool)
        self.action_firsts = np.cumsum(self.action_counts) - self.action_counts


def width_of(lines: Lines) -> int:
    """Return the number of columns that a table would have."""
    return (lines.symbols if lines.sees_releases else lines.symbols // 2) + 2
