"""Experiments on one op at a time, each of which only one mistake can explain.

The later ones compare the engine with itself, so a wrong slope does not hide a second mistake.
"""

from __future__ import annotations

from .forms import Forms, Point
from .programs import RUNS, Engine, Finding, Form, Program, close, one_step


def probe_start(engine: Engine, forms: Forms) -> Finding | None:
    """A mistake that spoils every op alike: in `__init__`, or at the start of `backward`."""
    basic = [form for form in forms if form.kinds == "VV"][:2]
    trials = [engine.attempt(one_step(form, forms[form][0])) for form in basic]
    for trial in trials:
        if trial.failed and not trial.wrong(".data") and not close(trial["out.grad"], 1.0):
            right, seed = trial.program.right(), trial["out.grad"]
            scaled = all(close(trial[key], seed * right[key]) for key in ("a.grad", "b.grad"))
            if scaled or not Engine(engine.cls, seeded=True).attempt(trial.program).failed:
                return Finding("no_seed", trial)
    if len(trials) < 2:
        return None
    if trials[0].crash and trials[0].crash == trials[1].crash:
        return Finding("crash", trials[0])
    if all(trial["a.grad"] == trial["b.grad"] == 0.0 for trial in trials):
        return Finding("nothing_arrives", trials[0])
    if trials[1].wrong(".grad"):
        both = engine.attempt(one_step(basic[1], (2, -3), "y").then("out", basic[0], "y", "y"))
        if all(both[f"{name}.grad"] == 1.0 for name in "aby"):
            return Finding("restarted", trials[1])
    twins = one_step(basic[0], (2, 3), "y").then("z", basic[0], "c", "b", c=2.0)
    twins = twins.then("out", basic[0], "y", "z")
    apart = Program(twins.inputs | {"c": 4.0}, twins.steps)
    pairs = [(engine.attempt(twins), engine.attempt(apart)) for _ in range(RUNS)]
    if not trials[0].failed and all(a.wrong(".grad") and not b.failed for a, b in pairs):
        return Finding("equal_nodes", pairs[0][0])
    return None


def probe_alone(engine: Engine, form: Form, points: list[Point]) -> Finding | None:
    """The op as the whole program, where the gradient from above is 1."""
    wrong_slope = None
    for point in points:
        trial = engine.attempt(one_step(form, point))
        if keys := trial.wrong(".data"):
            swapped = len(point) == 2 and _is_swapped(form, point, trial["out.data"])
            kind = "changed_input" if keys != ["out.data"] else "swapped" if swapped else "value"
            return Finding(kind, trial, form)
        if trial.crash:
            return Finding("crash", trial, form)
        if (keys := trial.wrong()) and not wrong_slope:
            got, right = trial[keys[0]], trial.program.right()[keys[0]]
            kind = "no_slope" if got == 0.0 else "sign" if close(got, -right) else "slope"
            wrong_slope = Finding(kind, trial, form)
    return wrong_slope


def _is_swapped(form: Form, point: Point, got: float) -> bool:
    try:
        return close(got, one_step(form, point[::-1]).right()["out.data"])
    except (ArithmeticError, ValueError):
        return False


def probe_bystander(engine: Engine, form: Form, points: list[Point], top: Form) -> Finding | None:
    """The op twice on the same inputs, with the second result unused: that must change nothing."""
    once = one_step(form, points[0], "y")
    twice = once.then("unused", form, *once.steps["y"][1])
    clean, trial = (engine.attempt(p.then("out", top, "y", "k", k=3.0)) for p in (once, twice))
    is_lost = any(trial[key] == 0.0 != clean[key] for key in trial.wrong(".grad"))
    return Finding("misplaced", trial, form) if is_lost else None


def probe_links(engine: Engine, form: Form, points: list[Point], feed: Form) -> Finding | None:
    """The op above another, `feed`, a sum or a product: does the gradient go on through it?"""
    program = one_step(form, points[0])
    alone = engine.attempt(program)
    for name, x in program.inputs.items():
        others = {other: y for other, y in program.inputs.items() if other != name}
        below = one_step(feed, (x - 1 if feed.op == "add" else x, 1), name, "pq")
        trial = engine.attempt(Program(below.inputs | others, below.steps | program.steps))
        if trial["p.grad"] == 0.0 != alone[f"{name}.grad"] and trial.failed:
            return Finding("unlinked", trial, form)
    return None


def probe_chain(engine: Engine, form: Form, points: list[Point], top: Form) -> Finding | None:
    """The op below another, `top`, so that the gradient from above is not 1."""
    for point in points[:3]:
        below = one_step(form, point, "y")
        alone = engine.attempt(below)
        tried = []
        for k in (3.0, -2.0):
            upper = engine.attempt(one_step(top, (alone["y.data"], k)))
            trial = engine.attempt(below.then("out", top, "y", "k", k=k))
            if upper.crash:
                return None
            if trial.crash:
                return Finding("crash", trial, form)
            tried.append((upper["a.grad"], trial))
        (above, trial), (other_above, other) = tried
        for key in (f"{name}.grad" for name in below.inputs):
            slope, got = alone[key], trial[key]
            fails = [t for up, t in tried if t.failed and not close(t[key], slope * up)]
            if not fails or above == 0.0:
                continue
            if got == other[key] == 0.0:
                return Finding("stops", fails[0], form)
            if close(got, slope) and close(other[key], slope):
                restarted = trial["y.grad"] == other["y.grad"] == 1.0
                return Finding("restarted" if restarted else "chain", fails[0], form)
            # On a line that misses the origin: one term of the slope is multiplied, another is not.
            in_line = close((got - slope) * (other_above - 1), (other[key] - slope) * (above - 1))
            partly = in_line and above != other_above and not alone.failed
            return Finding("half_chain" if partly else "unknown", fails[0], form)
    return None


def probe_sharing(engine: Engine, form: Form, points: list[Point], top: Form) -> Finding | None:
    """The op twice on the same inputs: they must get the sum of what two copies would get."""
    for point in points[:3]:
        first, second = one_step(form, point, "y"), one_step(form, point, "z", "cd")
        copies = Program(first.inputs | second.inputs, first.steps | second.steps)
        apart = engine.attempt(copies.then("out", top, "y", "z"))
        twice = first.then("z", form, *first.steps["y"][1]).then("out", top, "y", "z")
        trial = engine.attempt(twice)
        if trial.crash or apart.crash:
            return None  # the search among graphs will meet it
        for name, copy in zip(first.inputs, second.inputs):
            got, shares = trial[f"{name}.grad"], (apart[f"{name}.grad"], apart[f"{copy}.grad"])
            lost = not close(got, sum(shares)) and any(close(got, share) for share in shares)
            if lost and trial.failed:
                if form.kinds == "VV":
                    smaller = engine.attempt(Program({"a": 3.0}).then("out", form, "a", "a"))
                    trial = smaller if smaller.wrong() else trial
                return Finding("overwritten", trial, form)
    return None
