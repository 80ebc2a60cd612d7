"""This file finds the methods of the backward pass by what they do, whatever their names.

A *step* passes one node's gradient on to its inputs, as micrograd's `_backward` does. The *driver*
takes all the steps, as its `backward` does. To tell them apart, we call each on a chain of two ops:

    y = op(a, b)
    out = op(y, c)

A step on `out` passes the gradient to `y` and `c`, and stops there. A driver goes on to `a`.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from dataclasses import dataclass, replace
from types import CodeType

from ..objects import is_required, parameters_of
from .attempts import Attempt, Engine, MethodCall, NeverEnds, NodesByName
from .methods import (
    NotSafe,
    assignments_to,
    do_only_arithmetic,
    has_loop,
    is_stub,
    names_read,
    reachable_code,
)
from .names import possible_gradients, sounds_like_gradient
from .nodes import attributes_of, methods_of
from .programs import Program, Usages, close, on_two_nodes, one_op

USUAL_DRIVER = "backward"
INNER_SEED = 0.5  # the gradient that we give `y`, so that even a driver with a wrong order shows


@dataclass
class Candidate:
    """This is a method that may take part in the backward pass, with what it was seen to do."""

    call: MethodCall
    code: list[CodeType]  # its own, and that of the functions that it names
    is_in_class: bool  # and not stored on the node, as a closure is
    seeds: bool = False  # gradients appear, though we gave the output none
    reaches_inputs: bool = False  # the output's inputs get a gradient
    reaches_further: bool = False  # their inputs get one too
    clears: bool = False  # the gradient that we gave the output is gone
    crashes: bool = False
    is_right: bool = False  # on one small graph
    was_stopped: bool = False  # it was about to do more than arithmetic

    @property
    def name(self) -> str:
        """The method's name."""
        return self.call.name


def find_backward_pass(engine: Engine, usages: Usages) -> Engine:
    """Return the engine with the names of its gradient, driver and step, where it has them."""
    chains = _working_chains(engine, usages)
    node = engine.forward(chains[0] if chains else Program({"out": 2.0})).nodes["out"]
    guesses = []
    for gradient_name in possible_gradients(engine, node):
        guess = replace(engine, gradient_name=gradient_name)
        candidates = _try_methods(guess, usages, node, chains)
        driver = _choose_driver(guess, candidates)
        guess = replace(
            guess,
            driver=driver.call if driver else None,
            step=_choose_step(guess, [c for c in candidates if c is not driver], chains),
            stopped_methods=tuple(c.name for c in candidates if c.was_stopped),
        )
        if any(candidate.reaches_inputs for candidate in candidates):
            return guess
        guesses.append(guess)
    # No gradient arrives in any attribute, so only its name can speak for one.
    return next((guess for guess in guesses if sounds_like_gradient(guess.gradient_name)), engine)


def _working_chains(engine: Engine, usages: Usages) -> list[Program]:
    """Return a chain of two for each op that gets through the forward pass."""
    chains = {}
    for usage, points in usages.items():
        if usage.op not in chains and usage.operands != "nV" and not usage.measured:
            upper = one_op(usage, points[0], names="yc")
            chain = one_op(usage, points[0], "y").followed_by(upper)
            if not engine.forward(chain).crash:
                chains[usage.op] = chain
    return list(chains.values())


def _try_methods(
    engine: Engine, usages: Usages, node: object, chains: list[Program]
) -> list[Candidate]:
    """Call as few of the candidates as we can, and return those with what each did."""
    tried: list[Candidate] = []
    for candidate in _candidates(engine, usages, node):
        drivers = [other for other in tried if _can_stand_alone(other)]
        if any(driver.name in names_read(candidate.code) for driver in drivers):
            continue  # it only uses a driver, as a method `train` would
        settled = [driver for driver in drivers if driver.is_right or driver.name == USUAL_DRIVER]
        if settled and candidate.name not in names_read(settled[0].code):
            continue  # only the step is still wanted, and the driver names it
        _observe(engine, candidate, chains)
        if _can_stand_alone(candidate):
            candidate.is_right = _is_right_on_a_diamond(engine, candidate.call, usages)
        tried.append(candidate)
    return tried


def _can_stand_alone(candidate: Candidate) -> bool:
    """Return whether this is a driver that a user could call just as it is."""
    is_plain = candidate.call.takes == "nothing" and not candidate.name.startswith("_")
    return is_plain and candidate.seeds and candidate.reaches_further


def _is_right_on_a_diamond(engine: Engine, call: MethodCall, usages: Usages) -> bool:
    """Return whether this driver is right on a graph in which a result is used twice.

    A class may keep a first try beside its real driver, and such a graph tells them apart.
    """
    engine = replace(engine, driver=call)
    for usage in on_two_nodes(usages)[:2]:
        program = one_op(usage, (2, 3), "y").then("z", usage, "y", "a").then("out", usage, "y", "z")
        if not any(engine.attempt(program, order).failed for order in (0, 1)):
            return True
    return False


def _candidates(engine: Engine, usages: Usages, node: object) -> list[Candidate]:
    """Return the methods whose code could write a gradient.

    So `draw` and `save`, which only read one, and `zero_grad`, which writes 0, are never called.
    """
    stored = attributes_of(node)
    methods = methods_of(node)
    codes = {name: reachable_code(method, engine.cls) for name, method in methods.items()}
    writers = {
        name for name in codes if assignments_to(engine.gradient_name, codes[name]) - {"= 0"}
    }
    closures = writers.intersection(stored)
    ops = {usage.method for usage in usages}
    candidates = []
    for name, method in methods.items():
        if name.startswith("__") or name in ops or (name not in stored and is_stub(method)):
            continue
        calls_closure = not closures.isdisjoint(names_read(codes[name]))
        if name == USUAL_DRIVER or name in writers or calls_closure:
            is_in_class = inspect.isroutine(getattr(type(node), name, None))
            call = next(_ways_to_call(node, name), None)
            if call:
                candidates.append(Candidate(call, codes[name], is_in_class))
    # A method that names another has more code, so a driver comes before whatever uses it.
    return sorted(candidates, key=lambda c: (c.name != USUAL_DRIVER, len(c.code)))


def _ways_to_call(node: object, name: str) -> Iterator[MethodCall]:
    """Yield the calls that the method's parameters allow, the simplest first."""
    parameters = parameters_of(getattr(node, name))
    required = sum(map(is_required, parameters))
    is_static = isinstance(inspect.getattr_static(node, name), staticmethod | classmethod)
    if required == 0:
        yield MethodCall(name)
    if parameters and required <= 1:
        if not is_static:
            yield MethodCall(name, "gradient")
        yield MethodCall(name, "node")


def _observe(engine: Engine, candidate: Candidate, chains: list[Program]) -> None:
    """Call the method on some chains, and note what it does. One of the ops may be broken."""
    seeds = {"out": 1.0, "y": INNER_SEED}
    for count, chain in enumerate(chains, 1):
        try:
            untouched = engine.forward(chain, afterwards=lambda nodes: None)
            unseeded = _call_on(engine, candidate.call, chain, {})
            seeded = _call_on(engine, candidate.call, chain, seeds)
        except NeverEnds:
            candidate.crashes = True
            return
        if isinstance(unseeded.error, NotSafe) or isinstance(seeded.error, NotSafe):
            candidate.was_stopped = True
            return
        candidate.crashes |= bool(unseeded.crash and seeded.crash)
        if not unseeded.crash:
            candidate.seeds |= unseeded.gradients != untouched.gradients
        for attempt, given in ((unseeded, {}), (seeded, seeds)):
            before = untouched.gradients | given
            reached = {name for name, x in attempt.gradients.items() if x not in (0, before[name])}
            candidate.reaches_inputs |= bool(reached - {"out"})
            candidate.reaches_further |= "a" in reached
        candidate.clears |= seeded.gradient("out") == 0
        if candidate.reaches_further or (candidate.reaches_inputs and count > 1):
            return


def _call_on(
    engine: Engine, call: MethodCall, program: Program, seeds: dict[str, float]
) -> Attempt:
    """Give some nodes a gradient, and then make the call on the output."""

    def seed_and_call(nodes: NodesByName) -> None:
        for name, seed in seeds.items():
            setattr(nodes[name], engine.gradient_name, seed)
        if call.name == USUAL_DRIVER:  # the learner expects us to call this one
            call.make(nodes["out"], seeds.get("out", 1.0))
        else:
            do_only_arithmetic(lambda: call.make(nodes["out"], seeds.get("out", 1.0)), engine.cls)

    return engine.forward(program, seed_and_call)


def _choose_driver(engine: Engine, candidates: list[Candidate]) -> Candidate | None:
    """Return the method that is meant to run the whole backward pass, even if it has a mistake."""
    drivers = [method for method in candidates if _is_meant_to_drive(engine, method, candidates)]

    def rank(method: Candidate) -> tuple[bool | int, ...]:
        """The first entry in which two methods differ decides between them."""
        is_helper = any(_calls_any(other, [method]) for other in drivers if other is not method)
        is_public = not method.name.startswith("_")
        tries_to_seed = method.seeds or (method.crashes and _writes_one(engine, method))
        return (
            is_public,
            tries_to_seed and method.call.takes == "nothing",
            (method.seeds and method.reaches_further) or method.crashes,
            method.name == USUAL_DRIVER and not is_helper,
            method.is_right,
            method.seeds,
            method.reaches_further,
            _calls_any(method, candidates),
            -len(method.code),
        )

    return max(drivers, key=rank, default=None)


def _is_meant_to_drive(engine: Engine, method: Candidate, candidates: list[Candidate]) -> bool:
    if method.reaches_further:
        return True
    if method.reaches_inputs:  # a step would not seed the output, unless it is given the seed
        return method.seeds and method.call.takes == "nothing" and method.is_in_class
    if method.name == USUAL_DRIVER:
        return method.is_in_class
    # No gradient arrives anywhere, so it is a driver only if it was written like one.
    if method.call.takes != "nothing":
        return False
    if method.crashes:
        return has_loop(method.code) or _writes_one(engine, method)
    clears_and_steps = method.clears and _calls_any(method, candidates)
    return has_loop(method.code) and (method.seeds or clears_and_steps)


def _calls_any(method: Candidate, others: list[Candidate]) -> bool:
    names = names_read(method.code)
    return any(other.name in names for other in others)


def _writes_one(engine: Engine, method: Candidate) -> bool:
    """Return whether its code has a line such as `self.grad = 1`."""
    return "= 1" in assignments_to(engine.gradient_name, method.code)


def _choose_step(
    engine: Engine, candidates: list[Candidate], chains: list[Program]
) -> MethodCall | None:
    """Return the call of a node's step that makes it use the gradient from above."""
    if not engine.starts_with_gradient():
        return None  # a step would have nothing to add to
    steps = [c for c in candidates if c.reaches_inputs and not c.reaches_further]
    if not steps:
        # A closure that writes gradients can only be a step, even if it crashes for every op.
        steps = [c for c in candidates if c.crashes and not c.is_in_class]
    for step in steps:
        for chain in chains:
            node = engine.forward(chain).nodes["out"]
            if not callable(getattr(node, step.name, None)):
                continue
            for call in _ways_to_call(node, step.name):
                once, thrice = (_call_on(engine, call, chain, {"out": x}) for x in (1.0, 3.0))
                if once.gradient("y") and close(thrice.gradient("y"), 3 * once.gradient("y")):
                    return call
    return steps[0].call if steps else None
