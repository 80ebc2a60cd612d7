"""Each teaching call beside the last release's, at its usual size and at ten times that."""

import numpy as np
from release import beside_the_release

SIZES = {"2-2-2": (2, 2, 2), "6-10-5": (6, 10, 5)}  # 12 weights, and 125


def network(tg, sizes):
    numbers = np.random.default_rng(0)
    model = tg.nn.MLP(sizes[0], sizes[1:], "sigmoid", "sigmoid", seed=0)
    return model, numbers.random(sizes[0]), numbers.random(sizes[-1])


def gradients(tg, case, factor):
    changes = tg.delta.backprop(*case).changes
    return {key: np.round(-factor * array, 4) for key, array in changes.items()}


def marking(tg, sizes, factor):
    exercise = tg.tutor.Exercise.random(list(sizes), 1)
    answers = {
        blank.name: round(blank.value * (factor if blank.kind == "delta" else 1), 4)
        for blank in exercise.blanks
    }
    return lambda: exercise.mark(answers)


def calls(tg, sizes):
    """Each call's name, and what prepares it."""
    case = network(tg, sizes)

    def diagnosis(factor):
        answer = gradients(tg, case, factor)
        return lambda: tg.delta.diagnose(*case, answer)

    def variant():
        return tg.tutor.Exercise.random(list(sizes), 1)

    return {
        "`worksheet`": lambda: lambda: tg.delta.worksheet(*case),
        "`worksheet` as text": lambda: lambda: tg.delta.worksheet(*case).to_text(),
        "`worksheet` as HTML": lambda: lambda: tg.delta.worksheet(*case).to_html(),
        "`explain_network` as HTML": lambda: lambda: tg.explain_network(*case).to_html(),
        "`draw_network`": lambda: lambda: tg.draw_network(*case).dot,
        "`diagnose`, right": lambda: diagnosis(1),
        "`diagnose`, a wrong sign": lambda: diagnosis(-1),
        "`diagnose`, no known cause": lambda: diagnosis(1.37),
        "`Exercise.random`": lambda: variant,
        "a variant and its key": lambda: lambda: variant().key().to_html(),
        "`mark`, right": lambda: marking(tg, sizes, 1),
        "`mark`, wrong signals": lambda: marking(tg, sizes, -1),
    }


def main():
    import tinygrad_edu

    cases = [
        (f"{name}, {label}", lambda tg, name=name, sizes=sizes: calls(tg, sizes)[name]())
        for name in calls(tinygrad_edu, (1, 1))
        for label, sizes in SIZES.items()
    ]
    beside_the_release("The teaching tools", cases, rounds=3)
