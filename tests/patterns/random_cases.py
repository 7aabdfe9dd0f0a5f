"""Random patterns and legal streams, over so few inputs that they collide all the time."""

from earbench.patterns import (
    chord,
    cluster,
    leader_words,
    note,
    pattern,
    press,
    release,
    tap_dance,
)

FAMILIES = ("notes", "explicit", "mixed")


def random_token(rng, family, names):
    kind = {"notes": 0, "explicit": 1}.get(family, rng.choice([0, 0, 0, 1, 2, 2, 3]))
    pedantic = family == "mixed" and rng.random() < 0.15
    if kind == 0:
        return note(rng.choice(names), pedantic=pedantic)
    if kind == 1:
        return rng.choice([press, press, release])(rng.choice(names))
    members = rng.sample(names, rng.randint(1, len(names)))
    make = chord if kind == 2 else cluster
    return make(*members, pedantic=pedantic, no_release=rng.random() < 0.15)


def random_patterns(rng, family, names):
    patterns = []
    for number in range(rng.randint(1, 6)):
        layer, shape = rng.choice([0, 0, 0, 0, 1, 2, -1, -2]), rng.random()
        tokens = [random_token(rng, family, names) for _ in range(rng.randint(1, 5))]
        if patterns and rng.random() < 0.5:
            shared = rng.choice(patterns).tokens[: rng.randint(1, 4)]
            tokens = [*shared, *tokens[: rng.randint(0, 2)]]
        if family != "explicit" and shape < 0.12:
            taps = {count: f"{number}x{count}" for count in rng.sample(range(1, 6), 2)}
            patterns.append(tap_dance([note(rng.choice(names))], taps, layer=layer))
        elif family != "explicit" and shape < 0.2:
            words = ["".join(rng.choices(names, k=rng.randint(1, 4))) for _ in range(3)]
            words = {word: f"{number}{word}" for word in words}
            leader = tokens[: rng.randint(0, 1)]
            patterns += leader_words(leader, words, abbreviate=rng.random() < 0.7, layer=layer)
        else:
            positions = range(1, len(tokens) + 1)
            inner = {at: f"{number}.{at}" for at in positions[:-1] if rng.random() < 0.2}
            fallback = [at for at in positions if rng.random() < 0.25]
            action = str(number) if rng.random() < 0.9 else None
            patterns.append(
                pattern(tokens, action, layer=layer, token_actions=inner, fallback=fallback)
            )
    return patterns


def random_steps(rng, names, count, others=("~120", "~200", "~201", "@0", "@1", "@2", "!")):
    down, steps = [], []
    staccato = rng.random()
    for _ in range(count):
        if others and rng.random() < 0.1:
            steps.append(rng.choice(others))
            continue
        name = rng.choice(names * 6 + "XZ")
        if down and rng.random() < staccato:
            name = down[-1]
        steps.append(name.lower() if name in down else name)
        down = [each for each in down if each != name] if name in down else [*down, name]
    return steps
