"""These experiments test the driver on whole graphs, from the smallest upward."""

from __future__ import annotations

import functools
import itertools
import random
from collections.abc import Callable, Iterator
from dataclasses import replace

from .advice import Finding
from .attempts import SET_ORDERS, Attempt, Engine, NodesByName
from .nodes import inputs_of, results_below
from .programs import (
    NameOrNumber,
    Program,
    Statement,
    Usages,
    close,
    numbers_of,
    on_two_nodes,
    one_op,
)

RANDOM_GRAPHS = 120
MOST_STATEMENTS = 10  # a right engine may walk every path, and each statement can double them
_USUALLY = 0.6  # how often a random statement takes an operator, or one of the latest results

# Right engines differ near kinks and poles, and on large numbers. Graphs keep within these sizes.
_LEAST_OPERAND = 0.2
_LARGEST_OPERAND = 5
_LARGEST_NUMBER = 50


def search_graphs(engine: Engine, usages: Usages) -> Finding | None:
    """Return the smallest failing graph that we find: if we can, one that always fails."""
    programs = itertools.chain(_small_graphs(usages), _random_graphs(usages))
    found = None
    for index, program in enumerate(filter(_is_well_behaved, programs)):
        attempt = engine.attempt(program, set_order=index)
        if attempt.crash:
            return Finding("crash", _shrink(attempt, [index]))
        if attempt.failed and _fails_in(range(SET_ORDERS), engine, program):
            found = _shrink(attempt, list(range(SET_ORDERS)))
            break
        if attempt.failed and not found:
            found = _shrink(attempt, [index])
    return Finding(_graph_mistake(found), found) if found else None


def _graph_mistake(attempt: Attempt) -> str:
    """Return the kind of finding that this failed graph shows."""
    if attempt.wrong_values:
        return "unknown"
    # If it comes right once each use of a node has its own copy, then sharing is the trouble.
    program = attempt.program
    tree = _as_tree(program)
    has_sharing = len(tree.statements) > len(program.statements)
    if has_sharing and not any(attempt.engine.attempt(tree, i).failed for i in range(SET_ORDERS)):
        return "order"
    if [operands for _, operands in program.statements.values()] == [("a", "a")]:
        return "same_operand"
    return "unknown"


def watch_driver(engine: Engine, usages: Usages) -> Finding | None:
    """Look for a small graph on which the driver takes the steps in a wrong order."""
    driven_by_us = replace(engine, we_drive=True)
    basic = on_two_nodes(usages)[:2]
    chains = [one_op(usage, (2, 3), "y").then("out", usage, "y", "c", c=4.0) for usage in basic]
    if all(driven_by_us.attempt(chain).failed for chain in chains):
        return None  # we have not understood how its nodes work

    def fails_out_of_turn(program: Program, set_order: int) -> Attempt | None:
        attempt, is_in_turn = _watched(engine, program, set_order)
        if is_in_turn or attempt.crash or not attempt.wrong_gradients:
            return None
        # A right engine may skip a node that has no gradient, or clear one and come back to it.
        keeps_gradients = all(attempt.gradient(name) for name in program.statements)
        order_matters = not close(
            attempt.gradient("a"), driven_by_us.attempt(program).gradient("a")
        )
        return attempt if keeps_gradients or order_matters else None

    found = None
    for program in (*(one_op(usage, (2, 3)) for usage in basic), *chains, *_small_graphs(usages)):
        attempt = fails_out_of_turn(program, 0) or fails_out_of_turn(program, 1)
        if attempt and all(fails_out_of_turn(program, order) for order in range(SET_ORDERS)):
            return Finding("out_of_turn", attempt)
        found = found or attempt
    return Finding("out_of_turn", found) if found else None


def _watched(engine: Engine, program: Program, set_order: int) -> tuple[Attempt, bool]:
    """Return the attempt, and whether each node's step came once, and before its inputs' steps."""
    assert engine.step
    step_name = engine.step.name
    results: list[object] = []
    links: list[tuple[int, int]] = []
    turns: list[int] = []

    def take_step(node: object, step: Callable[..., object], *arguments: object) -> object:
        turns.append(id(node))
        return step(*arguments)

    def watch(nodes: NodesByName) -> None:
        results.extend(results_below(nodes[program.output], engine.cls))
        for node in results:
            links.extend((id(node), id(x)) for x in inputs_of(node, engine.cls))
            setattr(node, step_name, functools.partial(take_step, node, getattr(node, step_name)))
        engine.backward(program, nodes)

    attempt = engine.forward(program, watch, set_order)
    if sorted(turns) != sorted(map(id, results)):
        return attempt, not turns  # to take no step at all is no matter of order
    return attempt, all(turns.index(node) < turns.index(x) for node, x in links if x in turns)


def _small_graphs(usages: Usages) -> Iterator[Program]:
    """Yield every graph of one input and up to three uses of one operator."""
    operators = on_two_nodes(usages)
    for usage in operators:
        yield Program({"a": 3.0}).then("out", usage, "a", "a")
    for size, usage in itertools.product((2, 3), operators[:2]):
        names = ["a", "v1", "v2", "v3"]
        choices = [itertools.product(names[:i], repeat=2) for i in range(1, size + 1)]
        for wiring in itertools.product(*choices):
            program = Program({"a": 1.5})
            for name, operands in zip(names[1:], wiring):
                program = program.then(name, usage, *operands)
            program = _tidied(program)
            if len(program.statements) == size:
                yield program


def _random_graphs(usages: Usages) -> Iterator[Program]:
    """Yield ever larger graphs that mix all the ops. They are the same on every run."""
    rng = random.Random(0)
    choices = [usage for usage in usages if not usage.measured]
    operators = [usage for usage in choices if usage.operands == "VV" and usage.op != "pow"]
    for count in range(RANDOM_GRAPHS if choices else 0):
        program = Program({name: rng.choice((0.5, 1.5, 2.0, -0.5, -1.5)) for name in "abc"})
        for i in range(3 + count * (MOST_STATEMENTS - 2) // RANDOM_GRAPHS):
            usage = rng.choice(operators if operators and rng.random() < _USUALLY else choices)
            names = [*program.inputs, *program.statements]
            operands: list[NameOrNumber] = []
            for kind, number in zip(usage.operands, usages[usage][0]):
                if kind == "n":
                    operands.append(number)
                else:  # we prefer the latest results, which makes the graph deep
                    operands.append(rng.choice(names[-2:] if rng.random() < _USUALLY else names))
            longer = program.then(f"v{i}", usage, *operands)
            if _is_well_behaved(longer):
                program = longer
        if program.statements:
            yield _tidied(program)


def _is_well_behaved(program: Program) -> bool:
    """Return whether the program keeps clear of kinks, poles and large numbers."""
    try:
        values, gradients = program.values, program.gradients
    except (ArithmeticError, ValueError):
        return False
    for usage, operands in program.statements.values():
        numbers = numbers_of(operands, values)
        is_safe_anywhere = usage.op in ("add", "sub", "mul", "neg")
        is_moderate = all(_LEAST_OPERAND < abs(x) < _LARGEST_OPERAND for x in numbers)
        if not is_safe_anywhere and not is_moderate:
            return False
        if usage.op in ("pow", "log1p") and numbers[0] < 0:
            return False
    return all(abs(x) < _LARGEST_NUMBER for x in [*values.values(), *gradients.values()])


def _fails_in(set_orders: range | list[int], engine: Engine, program: Program) -> Attempt | None:
    """Return a failed attempt, if the program fails in every one of these orders."""
    attempt = None
    for order in set_orders:
        attempt = engine.attempt(program, order)
        if not attempt.failed:
            return None
    return attempt


def _shrink(attempt: Attempt, set_orders: list[int]) -> Attempt:
    """Take statements away for as long as the program still fails in the same way."""
    for program in filter(_is_well_behaved, _one_shorter(attempt.program)):
        shorter = _fails_in(set_orders, attempt.engine, program)
        if shorter and bool(shorter.crash) == bool(attempt.crash):
            return _shrink(shorter, set_orders)
    return attempt


def _one_shorter(program: Program) -> Iterator[Program]:
    """Yield shorter programs: each statement becomes the output, an input, or its own operand."""
    statements = list(program.statements.items())
    for i, (name, (_, operands)) in enumerate(statements[:-1]):
        rest = dict(statements[:i] + statements[i + 1 :])
        yield _tidied(Program(program.inputs, dict(statements[: i + 1])))
        yield _tidied(Program(program.inputs | {name: round(program.values[name], 2)}, rest))
        for operand in operands:
            if isinstance(operand, str):
                yield _tidied(Program(program.inputs, _renamed(rest, {name: operand})))


def _tidied(program: Program) -> Program:
    """Return the program without what its output does not need, and with its names in order."""
    needed: set[NameOrNumber] = {program.output}
    for name, (_, operands) in reversed(program.statements.items()):
        if name in needed:
            needed.update(operands)
    inputs = [name for name in program.inputs if name in needed]
    statements = {name: x for name, x in program.statements.items() if name in needed}
    names = dict(zip(inputs, "abcdefghijklmn"))
    names |= {name: f"v{i}" for i, name in enumerate(statements, 1)} | {program.output: "out"}
    new_inputs = {names[name]: program.inputs[name] for name in inputs}
    return Program(new_inputs, _renamed(statements, names))


def _renamed(statements: dict[str, Statement], names: dict[str, str]) -> dict[str, Statement]:
    return {
        names.get(name, name): (usage, tuple(names.get(str(x), x) for x in operands))
        for name, (usage, operands) in statements.items()
    }


def _as_tree(program: Program) -> Program:
    """Return the same function, with each result worked out afresh for each of its uses."""
    statements: dict[str, Statement] = {}

    def copy(operand: NameOrNumber) -> NameOrNumber:
        if not isinstance(operand, str) or operand in program.inputs:
            return operand
        usage, operands = program.statements[operand]
        copies = tuple(map(copy, operands))
        name = f"v{len(statements)}"
        statements[name] = (usage, copies)
        return name

    copy(program.output)
    return Program(program.inputs, statements)
