"""The rules of matching, as plainly as they can be written: the oracle for the real matcher.

It keeps no state but a list of events, and searches that list from its start after every event.
It shares nothing with the real one but the fields of `Pattern` and `Token`.
"""

from collections import namedtuple

Event = namedtuple("Event", "name pressed serial")
RANK = {"CHORD": 0, "PRESS": 1, "RELEASE": 1, "NOTE": 2, "CLUSTER": 3}
FAILS, UNDECIDED = "fails", "undecided"


def token_end(token, events, start):
    """Return the position after the event that completes the token, or why there is none."""
    kind, members = token.kind.name, set(token.inputs)
    down, pressed_once, satisfied = set(), set(), False
    for at in range(start, len(events)):
        name, pressed, _ = events[at]
        if kind in ("PRESS", "RELEASE"):
            return at + 1 if name in members and pressed == (kind == "PRESS") else FAILS
        if name not in members:
            if pressed or (kind == "NOTE" and token.pedantic):
                return FAILS
        elif pressed:
            down.add(name)
            pressed_once.add(name)
        elif token.no_release and not satisfied:
            return FAILS
        else:
            down.discard(name)
        satisfied = satisfied or (down if kind == "CHORD" else pressed_once) == members
        if satisfied and not (token.pedantic and down):
            return at + 1
    return UNDECIDED


def fired(pattern, length):
    """The last token's action and, while fallback flags last, those before it."""
    actions = dict(pattern.token_actions) | {len(pattern.tokens): pattern.action}
    positions = [length]
    while positions[0] in pattern.fallback:
        positions.insert(0, positions[0] - 1)
    return {at: actions[at] for at in positions if actions.get(at) is not None}


def branches(patterns, depth):
    """Group patterns, best first, by their next token. A final token is never shared."""
    groups = {}
    for number, pattern in enumerate(patterns):
        token = pattern.tokens[depth]
        key = token._replace(inputs=frozenset(token.inputs))
        groups.setdefault(number if len(pattern.tokens) == depth + 1 else key, []).append(pattern)
    return sorted(groups.values(), key=lambda group: RANK[group[0].tokens[depth].kind.name])


def search(patterns, events, start=0, depth=0, undecided="waits"):
    """Return (pattern, number of tokens), FAILS or UNDECIDED.

    An undecided branch "waits", "times out" or "fails".
    """
    with_action = [pattern for pattern in patterns if depth and fired(pattern, depth)]
    for group in branches(patterns, depth):
        end = token_end(group[0].tokens[depth], events, start)
        if end == UNDECIDED:
            if undecided == "waits":
                return UNDECIDED
            if undecided == "times out" and with_action:
                return with_action[0], depth
        elif end != FAILS:
            if len(group[0].tokens) == depth + 1:
                return group[0], depth + 1
            if (found := search(group, events, end, depth + 1, undecided)) != FAILS:
                return found
    return next(((pattern, depth) for pattern in with_action if pattern.interruptible), FAILS)


class Held:
    def __init__(self, token):
        self.token, self.down, self.action = token, set(), None


class PlainMatcher:
    """`run` returns, for each step, its signals and its outputs in the order of the events."""

    def __init__(self, patterns, timeout=None, layer=0, abort_input=None, max_pending=10**9):
        self.patterns = sorted(patterns, key=lambda pattern: -pattern.layer)
        self.timeout, self.layer, self.abort_input = timeout, layer, abort_input
        self.max_pending = max_pending
        self.buffer, self.held, self.silence = [], [], 0

    def run(self, steps):
        results = []
        for serial, step in enumerate(steps):
            self.outputs, self.signals = [], set()
            self.step(step, serial)
            results.append((self.signals, sorted(self.outputs, key=lambda output: output[0])))
        return results

    def step(self, step, serial):
        if step[0] == "~":
            self.silence += int(step[1:])
            if self.buffer and self.timeout is not None and self.silence > self.timeout:
                self.signals.add("timeout")
                while self.buffer:
                    self.decide("times out")
        elif step[0] == "@":
            if self.layer != int(step[1:]):
                self.layer = int(step[1:])
                self.abort()
        elif step == "!":
            self.abort()
        else:
            self.silence = 0
            if step == self.abort_input:
                self.abort()
                self.outputs.append((serial, "consumed"))
            else:
                self.take(Event(step.upper(), step.isupper(), serial))
            while len(self.buffer) > self.max_pending:
                self.signals.add("overflow")
                self.decide("fails")

    def abort(self):
        if self.buffer:
            self.signals.add("abort")
        self.outputs += [(event.serial, "passed") for event in self.buffer]
        self.buffer = []

    def take(self, event):
        if self.swallow(event):
            return
        if event.pressed or self.buffer:
            self.buffer.append(event)
            self.decide("waits")
        else:
            self.outputs.append((event.serial, "passed"))

    def decide(self, undecided):
        visible = [
            pattern
            for pattern in self.patterns
            if 0 <= pattern.layer <= self.layer or pattern.layer < min(0, -self.layer)
        ]
        found = search(visible, self.buffer, undecided=undecided)
        if found == UNDECIDED:
            return
        events, self.buffer = self.buffer, []
        if found == FAILS:
            self.outputs.append((events[0].serial, "passed"))
        for event in events[1 if found == FAILS else self.consume(*found, events) :]:
            self.take(event)

    def consume(self, pattern, length, events):
        start, actions, tokens = 0, fired(pattern, length), []
        for position, token in enumerate(pattern.tokens[:length], 1):
            end, kind, held = token_end(token, events, start), token.kind.name, Held(token)
            tokens.append(held)
            for event in events[start:end]:
                if event.pressed:
                    self.outputs.append((event.serial, "consumed"))
                    if kind != "PRESS":
                        held.down.add(event.name)
                elif not self.lift(event, tokens):
                    self.outputs.append(
                        (event.serial, "consumed" if kind == "RELEASE" else "passed")
                    )
            if position in actions:
                held.action = actions[position]
                self.outputs.append((event.serial, held.action, "on"))
                if not held.down and kind != "PRESS":
                    self.outputs.append((event.serial, held.action, "off"))
            start = end
        self.held += tokens
        return start

    def swallow(self, event):
        self.held = [held for held in self.held if held.down]
        if not event.pressed:
            return self.lift(event, self.held)
        for held in reversed(self.held):
            if held.token.kind.name in ("CHORD", "CLUSTER") and event.name in held.token.inputs:
                held.down.add(event.name)
                self.outputs.append((event.serial, "consumed"))
                return True
        return False

    def lift(self, event, tokens):
        for held in tokens:
            if event.name in held.down:
                held.down.remove(event.name)
                self.outputs.append((event.serial, "consumed"))
                if held.action is not None and not held.down:
                    self.outputs.append((event.serial, held.action, "off"))
                return True
        return False
