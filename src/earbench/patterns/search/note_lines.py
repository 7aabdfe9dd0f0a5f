"""Searching note lines (patterns of plain notes, or of presses and releases) with failure links.

When a node cannot go on, its failure link leads to where a search of the rest of the buffer would
stand, and its "pops" are the verdicts that this search would have given on the way. Matches never
overlap, so these differ from Aho and Corasick's links. Each link followed shortens the buffer:
an event costs at most two look-ups on average, whatever the patterns.
"""

from collections import deque
from typing import TypeAlias

from earbench.patterns.search.rules import Entry
from earbench.patterns.search.tree import FAILED, ROOT, UNDECIDED, Tree
from earbench.patterns.tokens import Kind

# Verdicts in order. Pairs join two runs without copying, which keeps long lines linear in size.
Pops: TypeAlias = "int | tuple[Pops, Pops] | None"


def is_made_of_lines(tree: Tree) -> bool:
    """Whether every token is a plain note, or every token is explicit."""
    tokens = [rule.token for rule in set(tree.rule.values())]
    return all(token.is_explicit for token in tokens) or all(
        token.kind is Kind.NOTE and not token.pedantic for token in tokens
    )


def flatten(pops: Pops) -> list[int]:
    """Return the verdicts in order."""
    verdicts, stack = [], [pops]
    while stack:
        if isinstance(top := stack.pop(), tuple):
            stack += top[1], top[0]
        elif top is not None:
            verdicts.append(top)
    return verdicts


class Lines:
    """A tree's branches by symbol, with its failure links."""

    def __init__(self, tree: Tree, symbols: int) -> None:
        self.tree = tree
        self.symbols = symbols
        self.sees_releases = any(rule.token.is_explicit for rule in set(tree.rule.values()))
        self.branches: dict[int, int] = {}
        """`node * symbols + symbol` to the next node, or to `~ending` where that decides."""
        self.link = {ROOT: ROOT}
        """Every node in which a search can stand, shallowest first, to its failure link."""
        self.pops: dict[int, Pops] = {ROOT: None}
        levels: dict[int, list[int]] = {}
        for node in tree.rule:
            levels.setdefault(tree.depth[node], []).append(node)
        for depth in sorted(levels):
            self._link(*self._branch(levels[depth]))

    def follow(self, node: int, symbol: int) -> tuple[int, Pops, int]:
        """Return the node after a symbol, the verdicts on the way, and the look-ups made."""
        pops: Pops = None
        lookups = 1
        while (target := self.branches.get(node * self.symbols + symbol)) is None:
            if node == ROOT:
                return ROOT, pops if symbol & 1 else _join(pops, FAILED), lookups
            pops, node = _join(pops, self.pops[node]), self.link[node]
            lookups += 1
        if target < 0:
            return ROOT, _join(pops, ~target), lookups
        return target, pops, lookups

    def expire(self, node: int) -> tuple[int, Pops]:
        """Return the node and the verdicts after the oldest attempt runs out of time."""
        if node in self.tree.on_timeout:
            return ROOT, self.tree.on_timeout[node]
        return self.link[node], self.pops[node]

    def _branch(self, level: list[int]) -> tuple[list[int], dict[int, int]]:
        """Add one level's branches. Return its inner nodes, and what each fires on failing."""
        tree = self.tree
        inner = []
        reached: dict[int, int] = {}
        for node in level:
            parent, symbol = tree.parent[node], tree.rule[node].symbol
            if parent not in self.link or (parent == ROOT and symbol & 1):
                continue
            ending = tree.leaves.get(node)
            target = node if ending is None else ~ending
            best = self.branches.setdefault(parent * self.symbols + symbol, target)
            if best == node:
                inner.append(node)
                if node in tree.on_interruption:
                    reached[node] = tree.on_interruption[node]
            elif best > 0 and ending is not None:
                reached.setdefault(best, ending)
        return inner, reached

    def _link(self, inner: list[int], reached: dict[int, int]) -> None:
        for node in inner:
            parent = self.tree.parent[node]
            if node in reached or parent == ROOT:
                self.link[node], self.pops[node] = ROOT, reached.get(node, FAILED)
            else:
                symbol = self.tree.rule[node].symbol
                self.link[node], pops, _ = self.follow(self.link[parent], symbol)
                self.pops[node] = _join(self.pops[parent], pops)


class LineSearch:
    """The state of one stream in `Lines`. See `Search` for what the methods do."""

    def __init__(self, lines: Lines) -> None:
        self.tree = lines.tree
        self.checks = 0
        self._lines = lines
        self._node = ROOT
        self._verdicts: deque[int] = deque()

    def step(self, symbol: int, serial: int) -> None:
        if symbol & 1 and not self._lines.sees_releases:
            return
        self._node, pops, lookups = self._lines.follow(self._node, symbol)
        self.checks += lookups
        if pops is not None:
            self._verdicts += (pops,) if isinstance(pops, int) else flatten(pops)

    def remove(self, front: list[Entry], removed: set[int], rest: deque[Entry]) -> None:
        """Only notes swallow anything here: releases, which their search never saw."""

    def verdict(self) -> int:
        return self._verdicts.popleft() if self._verdicts else UNDECIDED

    def skip(self, presses: int) -> None:
        """The pops have no verdicts on the presses within a match."""

    def expire(self) -> None:
        self._node, pops = self._lines.expire(self._node)
        self._verdicts += flatten(pops)

    def give_up(self) -> None:
        self._verdicts += flatten(self._lines.pops[self._node])
        self._node = self._lines.link[self._node]

    def restart(self) -> None:
        self._node = ROOT


def _join(earlier: Pops, later: Pops) -> Pops:
    if earlier is None:
        return later
    return earlier if later is None else (earlier, later)
