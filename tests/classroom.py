"""A simulated class: the honest, those with a slip or a known mistake, and those who do no work."""

import random

import students

# Bits as in students.work. Nobody here cuts the digits off each product before adding them.
HABITS = [*range(8), 8, 9, 12, 16, 17, 18, 48]


def old_weight(exercise, blank):
    layer, unit, source = blank.place
    neuron = exercise.model.layers[layer].neurons[unit]
    return (neuron.b if source is None else neuron.w[source]).data


def filled(exercise, **by_kind):
    """Old weights copied, these numbers in the blanks of these kinds, and the rest right."""
    return {
        blank.name: old_weight(exercise, blank)
        if blank.kind == "weight"
        else by_kind.get(blank.kind, round(blank.value, exercise.decimals))
        for blank in exercise.blanks
    }


def shirkers(exercise, seed):
    """For each way of doing no work, the answers."""
    choose, names = random.Random(seed), [blank.name for blank in exercise.blanks]
    at_zero = {"net": 0, "out": 0.5, "slope": 0.25, "error": 0.125, "move": 0}
    ways = {f"all {x}": dict.fromkeys(names, x) for x in (0, 1, 0.5, 0.0001, 7)}
    for x in (0, 0.0001, 0.001):
        ways[f"no arithmetic, δ {x}"] = filled(exercise, **at_zero, delta=x, change=x)
    ways["zeros and old weights"] = filled(
        exercise, **dict.fromkeys([*at_zero, "delta", "change"], 0)
    )
    ones = ways["ones and inputs"] = filled(
        exercise, **dict.fromkeys([*at_zero, "delta", "change"], 1)
    )
    x = exercise.x[0] if isinstance(exercise.x[0], list) else exercise.x
    for blank in exercise.blanks:
        if blank.kind == "change" and blank.place[0] == 0 and blank.place[2] is not None:
            ones[blank.name] = x[blank.place[2]]
    for decimals in (1, 4):
        ways[f"guesses to {decimals}"] = {n: round(choose.uniform(-1, 1), decimals) for n in names}
    return ways


def lost(exercise, answers):
    return [name for name, mark in exercise.mark(answers).marks.items() if mark == "wrong"]


def with_a_slip(exercise, seed):
    """The blank in which a student miscopies a digit, and that student's answers."""
    choose = random.Random(seed)
    blank, habits = choose.choice(exercise.blanks), choose.choice(HABITS)
    off = choose.choice([-0.03, -0.002, 0.001, 0.01, 0.1])
    off = abs(off) if blank.kind == "out" and blank.value < 0.1 else off
    return blank.name, students.work(exercise, habits, slip=(blank.name, lambda x: x + off))
