"""A search among whole graphs, from the smallest upward, made of ops that are right alone."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterator

from .forms import Forms
from .programs import RUNS, Engine, Finding, Operand, Program, Step, Trial, close, one_step

RANDOM_GRAPHS = 120
MOST_STEPS = 10  # a right engine may walk every path, and their number can double with each step


def search_graphs(engine: Engine, forms: Forms) -> Finding | None:
    """The smallest graph found that fails, if possible one that fails on every run."""
    found = None
    for program in filter(_is_tame, itertools.chain(_small(forms), _random(forms))):
        trial = engine.attempt(program)
        if trial.crash:
            return Finding("crash", _shrunk(engine, trial, 1))
        if trial.failed:
            if _fails(engine, program, RUNS):
                found = _shrunk(engine, trial, RUNS)
                break
            found = found or _shrunk(engine, trial, 1)
    if found is None:
        return None
    # If it comes right once each use of a node has its own copy, then sharing is the trouble.
    tree = _as_tree(found.program)
    shared = len(tree.steps) > len(found.program.steps) and not found.wrong(".data")
    cured = shared and not any(engine.attempt(tree).failed for _ in range(RUNS))
    steps = list(found.program.steps.values())
    is_doubled = len(steps) == 1 and steps[0][1] == ("a", "a") and not found.wrong(".data")
    return Finding("order" if cured else "same_operand" if is_doubled else "unknown", found)


def watch_order(engine: Engine, forms: Forms) -> Finding | None:
    """A small graph on which `backward` is seen to take the steps wrongly, if they can be seen."""
    walked = Engine(engine.cls, walked=True)
    basic = [form for form in forms if form.kinds == "VV"][:2]
    chains = [one_step(form, (2, 3), "y").then("out", form, "y", "c", c=4.0) for form in basic]
    if all(walked.attempt(chain).failed for chain in chains):  # its nodes work in another way
        return None

    def shows(trial: Trial) -> bool:
        if trial.in_order or trial.crash or not trial.wrong(".grad"):
            return False
        # A right engine may skip a node that has no gradient, or clear one and come back to it.
        is_kept = all(trial[f"{name}.grad"] for name in trial.program.steps)
        return is_kept or not close(trial["a.grad"], walked.attempt(trial.program)["a.grad"])

    found = None
    for program in (*(one_step(form, (2, 3)) for form in basic), *chains, *_small(forms)):
        if shows(trial := engine.attempt(program, watched=True)):
            if all(shows(engine.attempt(program, watched=True)) for _ in range(RUNS)):
                return Finding("out_of_turn", trial)
            found = found or Finding("out_of_turn", trial)
    return found


def _small(forms: Forms) -> Iterator[Program]:
    """Every graph of one input and up to three steps of one operator."""
    operators = [form for form in forms if form.kinds == "VV"]
    yield from (Program({"a": 3.0}).then("out", form, "a", "a") for form in operators)
    for size, form in itertools.product((2, 3), operators[:2]):
        names = ["a", *[f"v{i}" for i in range(1, size + 1)]]
        choices = [itertools.product(names[:i], repeat=2) for i in range(1, size + 1)]
        for wiring in itertools.product(*choices):
            steps: dict[str, Step] = {n: (form, pair) for n, pair in zip(names[1:], wiring)}
            if len((program := _tidied(Program({"a": 1.5}, steps))).steps) == size:
                yield program


def _random(forms: Forms) -> Iterator[Program]:
    rng = random.Random(0)
    forms = {form: points for form, points in forms.items() if not form.measured}
    operators = [form for form in forms if form.kinds == "VV" and form.op != "pow"]
    for i in range(RANDOM_GRAPHS if forms else 0):
        program = Program({name: rng.choice((0.5, 1.5, 2.0, -0.5, -1.5)) for name in "abc"})
        for step in range(3 + i * (MOST_STEPS - 2) // RANDOM_GRAPHS):
            form = rng.choice(operators if operators and rng.random() < 0.6 else list(forms))
            names = [*program.inputs, *program.steps]
            operands: list[Operand] = [
                number if kind == "n" else rng.choice(names[-2:] if rng.random() < 0.6 else names)
                for kind, number in zip(form.kinds, forms[form][0])
            ]
            if _is_tame(longer := program.then(f"v{step}", form, *operands)):
                program = longer
        if program.steps:
            yield _tidied(program)


def _is_tame(program: Program) -> bool:
    """Whether it keeps clear of kinks, poles and large numbers, where right engines differ."""
    try:
        right = program.right()
    except (ArithmeticError, ValueError):
        return False
    for form, operands in program.steps.values():
        numbers = [right[f"{x}.data"] if isinstance(x, str) else x for x in operands]
        if form.op not in ("add", "sub", "mul", "neg") and not all(
            0.2 < abs(x) < 5 for x in numbers
        ):
            return False
        if form.op in ("pow", "log1p") and numbers[0] < 0:
            return False
    return all(abs(x) < 50 for x in right.values())


def _fails(engine: Engine, program: Program, runs: int) -> Trial | None:
    """A failed trial, if all of so many runs fail."""
    for _ in range(runs):
        if not (trial := engine.attempt(program)).failed:
            return None
    return trial


def _shrunk(engine: Engine, trial: Trial, runs: int) -> Trial:
    for program in filter(_is_tame, _smaller(trial.program)):
        smaller = _fails(engine, program, runs)
        if smaller and bool(smaller.crash) == bool(trial.crash):
            return _shrunk(engine, smaller, runs)
    return trial


def _smaller(program: Program) -> Iterator[Program]:
    """The program with one step less: ended there, made an input, or replaced by its operand."""
    steps, right = list(program.steps.items()), program.right()
    for i, (name, (_, operands)) in enumerate(steps[:-1]):
        rest = dict(steps[:i] + steps[i + 1 :])
        yield _tidied(Program(program.inputs, dict(steps[: i + 1])))
        yield _tidied(Program(program.inputs | {name: round(right[f"{name}.data"], 2)}, rest))
        for operand in operands:
            if isinstance(operand, str):
                yield _tidied(Program(program.inputs, _renamed(rest, {name: operand})))


def _renamed(steps: dict[str, Step], names: dict[str, str]) -> dict[str, Step]:
    return {
        names.get(name, name): (form, tuple(names.get(str(x), x) for x in operands))
        for name, (form, operands) in steps.items()
    }


def _tidied(program: Program) -> Program:
    """Without what the output does not need, and with its names in order."""
    needed: set[Operand] = {program.output}
    for name, (_, operands) in reversed(program.steps.items()):
        if name in needed:
            needed.update(operands)
    inputs = [name for name in program.inputs if name in needed]
    steps = {name: step for name, step in program.steps.items() if name in needed}
    names = dict(zip(inputs, "abcdefghijklmn"))
    names |= {name: f"v{i}" for i, name in enumerate(steps, 1)} | {program.output: "out"}
    return Program({names[name]: program.inputs[name] for name in inputs}, _renamed(steps, names))


def _as_tree(program: Program) -> Program:
    """The same function, with each step worked out afresh for each of its uses."""
    tree = Program(program.inputs)

    def copy(x: Operand) -> Operand:
        if not isinstance(x, str) or x in program.inputs:
            return x
        form, operands = program.steps[x]
        step = form, tuple(map(copy, operands))
        tree.steps[name := f"v{len(tree.steps)}"] = step
        return name

    copy(program.output)
    return tree
