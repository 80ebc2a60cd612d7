"""This file says what we tell a learner about each finding, in their own names for things."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

from ....judge.causes import CAUSES
from .attempts import SET_ORDERS, Attempt, Engine, NeverEnds
from .methods import assignments_to, reachable_code
from .nodes import attributes_of
from .programs import Usage, Usages, close

# Each kind of finding has a cause from CAUSES, or None if the experiment shows none, and advice.
# The words in braces become the learner's own: {method} is the op's, and {node} is their class.
ADVICE: dict[str, tuple[str | None, str]] = {
    "crash": ("crash", ""),
    "no_seed": (
        "no_seed",
        "Every other gradient is a multiple of it. In {driver}, set the output's .{gradient} to 1 "
        "before any node passes its gradient on.",
    ),
    "value": ("wrong_value", "Look at how {method} computes it."),
    "swapped": (
        "wrong_value",
        "It is what the operands would give if they were swapped. Look at {method}.",
    ),
    "changed_input": (
        "wrong_value",
        "An input's .{value} has changed. In {method}, make a new {node}, and leave the inputs as "
        "they are.",
    ),
    "slope": (
        "wrong_rule",
        "Work out the derivative on paper, and compare it with the one that you use for {method}.",
    ),
    "sign": (
        "wrong_rule",
        "The sign is wrong: a minus is lost or added in the derivative that you use for {method}.",
    ),
    "no_slope": (
        "wrong_rule",
        "An input gets no gradient. Check that the result of {method} records each input, and "
        "passes a gradient to each.",
    ),
    "operands_in_set": (
        "wrong_rule",
        "For {method}, which input gets which slope depends on the order of a set, and a set has "
        "no fixed order. Keep a node's inputs in a tuple.",
    ),
    "chain": (
        "missing_chain",
        "The inputs get the same gradient whatever comes after {method}. Multiply the slope by "
        "the gradient of the result.",
    ),
    "half_chain": (
        "missing_chain",
        "For {method}, only a part of the slope is multiplied by the gradient of the result. Put "
        "the whole slope in brackets.",
    ),
    "overwritten": (
        "overwritten_gradient",
        "A {node} that is used twice needs the gradients from both uses. For {method}, add to an "
        "input's .{gradient}, and do not replace it.",
    ),
    "order": (
        "no_topological_order",
        "A result that is used twice passes its gradient on before it is complete, or more than "
        "once. In {driver}, first list the nodes, each once and after its inputs. Then go through "
        "that list in reverse.",
    ),
    "too_early": (
        "no_topological_order",
        "The gradient goes back one op and no further, so a node's turn comes before its gradient "
        "does, or never. In {driver}, list every node after its inputs, and go through that list "
        "in reverse, from the output.",
    ),
    "out_of_turn": (
        "no_topological_order",
        "{driver} calls a node's {step} too early, more than once, or never. It should list each "
        "node once, and only after all of that node's inputs. Then it should go through that list "
        "in reverse.",
    ),
    "restarted": (
        "no_topological_order",
        "A node other than the output has its .{gradient} set to 1, as if {driver} had started "
        "again there. Only the output starts at 1. List the nodes, each after its inputs, and go "
        "through that list in reverse.",
    ),
    "nothing_arrives": (
        None,
        "No gradient reaches the inputs, whatever the op. Check that each op's result knows how "
        "to pass its gradient on, and that {driver} makes it do so.",
    ),
    "idle": (None, "{driver} changes no gradient, not even the output's."),
    "stops": (
        None,
        "The gradient is right when {method} is the last op, and 0 when another comes after it. "
        "Look at which node's gradient is read, and at which node passes it on.",
    ),
    "unlinked": (
        None,
        "The gradient reaches the input of {method}, but goes no further back. Check that the "
        "result records every input, so that {driver} can find them.",
    ),
    "misplaced": (
        None,
        "A later use of an input wipes out an earlier one, even if its result is never used. So "
        "something that belongs on the result of {method} is stored on an input.",
    ),
    "same_operand": (
        None,
        "It goes wrong where one {node} is both operands. Each of the two uses must add to its "
        "gradient, so the result has to count that input twice.",
    ),
    "equal_nodes": (
        None,
        "It goes wrong only where two nodes hold the same number. They are equal under ==, so "
        "they may be taken for one. Tell nodes apart with id().",
    ),
    "new_node": (
        None,
        "A new {node} should hold the number that it is given, and start with no gradient or 0.",
    ),
    "unknown": (
        None,
        "This is none of the mistakes that the check knows. Work the example on paper. Then print "
        "each node's .{value} and .{gradient}, from the output back, until one differs.",
    ),
}


class Finding(NamedTuple):
    """This holds a kind of finding from ADVICE, the attempt that shows it, and any op at fault."""

    kind: str
    attempt: Attempt
    usage: Usage | None = None

    @property
    def cause(self) -> str | None:
        """Its name in a report's `.causes`."""
        cause, _ = ADVICE[self.kind]
        return cause

    @property
    def symptom(self) -> tuple[str, str]:
        """Its kind and its crash, if any. Findings that share these are explained together."""
        return self.kind, self.attempt.crash


class Paragraph(NamedTuple):
    """This is one mistake, as the report shows it."""

    title: str
    advice: str
    example: str


def explain(findings: list[Finding]) -> list[Paragraph]:
    """Return one paragraph for each symptom."""
    groups: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        groups.setdefault(finding.symptom, []).append(finding)
    return [_explain_group(group) for group in groups.values()]


def _explain_group(group: list[Finding]) -> Paragraph:
    first = group[0]
    engine = first.attempt.engine
    usages = [finding.usage for finding in group if finding.usage]
    title = first.cause or "a mistake"
    if usages:
        title += " in " + ", ".join(dict.fromkeys(usage.op for usage in usages))
    _, template = ADVICE[first.kind]
    advice = template.format(
        method=", ".join(dict.fromkeys(usage.method for usage in usages)),
        node=engine.cls.__name__,
        value=engine.value_name,
        gradient=engine.gradient_name,
        driver=f"{engine.driver.name}()" if engine.driver else "",
        step=f"{engine.step.name}()" if engine.step else "",
    )
    meaning = f"{CAUSES[first.cause]}." if first.cause else ""
    lines = [" ".join(filter(None, [f"{title}:", meaning, advice])), first.attempt.crash]
    lines += [f"Hint: {hint}" for hint in _hints(first)]
    lines.append(_warning_if_unsteady(first.attempt))
    return Paragraph(title, "\n".join(filter(None, lines)), first.attempt.example())


def _hints(finding: Finding) -> Iterator[str]:
    """Yield the likely slips. Each is named only if we can see it in the learner's class."""
    attempt, engine = finding.attempt, finding.attempt.engine
    cls = engine.cls
    driver = engine.driver.name if engine.driver else ""
    step = engine.step.name if engine.step else ""
    method = finding.usage.method if finding.usage else ""
    stored = attributes_of(attempt.nodes.get("a"))
    closures = [name for name in stored if callable(stored[name])]

    if finding.kind == "crash":
        yield from _hints_for_crash(attempt, closures)
    if finding.kind == "swapped" and finding.usage and finding.usage.operands == "nV":
        yield f"Python calls {method} on the operand on the right."
    if finding.kind == "overwritten":
        for name in filter(None, [method, step, driver]):
            code = reachable_code(getattr(cls, name, None), cls)
            if "=" in assignments_to(engine.gradient_name, code):
                yield f"Start at {name}, and look for `.{engine.gradient_name} =` in place of `+=`."
                break
    if finding.kind == "misplaced" and len(closures) == 1:
        yield f"Set .{closures[0]} on the new {cls.__name__}, and not on the input."
    if finding.kind in ("idle", "crash") and driver in stored and hasattr(cls, driver):
        yield f"Each node has an attribute .{driver}, which hides the method {driver}()."
    if finding.kind == "same_operand":
        in_result = attributes_of(attempt.nodes["out"])
        for name, collection in in_result.items():
            if isinstance(collection, set | dict) and len(collection) == 1:
                yield f".{name} is a {type(collection).__name__}, which holds a node only once."


def _hints_for_crash(attempt: Attempt, closures: list[str]) -> Iterator[str]:
    """Say what Python's error message usually means in an engine."""
    engine = attempt.engine
    error = str(attempt.error)
    node = engine.cls.__name__
    if "'NoneType' object is not callable" in error:
        stored = attributes_of(attempt.nodes.get(attempt.program.output))
        for name in closures:
            if name in stored and stored[name] is None:
                yield f"Store the function itself in .{name}, with no () after it."
    if f"'{node}' object is not iterable" in error:
        yield f"One {node} stands where several are expected. A tuple of one needs a comma: (x,)."
    if f"unhashable type: '{node}'" in error:
        if dataclasses.is_dataclass(engine.cls):
            yield "A dataclass can go in a set or a dict only if you give it eq=False."
        else:
            yield f"A class with __eq__ cannot go in a set or a dict. Use the id() of each {node}."
    if error.startswith(("'int' object has no attribute", "'float' object has no attribute")):
        yield f"Wrap a plain number in a {node} before using it."
    if error.startswith(("unsupported operand", "bad operand")) and f"'{node}'" in error:
        yield "This line may use an operator that you have yet to write."
    if not attempt.program.statements:
        yield (
            f"The check needs {node}(2.0) to make a node that keeps its number in an attribute, "
            "such as .data or .value."
        )


def _warning_if_unsteady(attempt: Attempt) -> str:
    """Return a warning if the example may give the learner other numbers, and otherwise ""."""
    if not attempt.went_backward or attempt.was_stopped:
        return ""
    # A shuffle that hides the mistake may be rare, so we look harder than the search did.
    count = 4 * SET_ORDERS if attempt.hashed_nodes else SET_ORDERS
    try:
        reruns = [attempt.engine.attempt(attempt.program, order) for order in range(count)]
    except NeverEnds:
        return ""
    reason = "depends on the order of a set, which changes from run to run"
    if not attempt.hashed_nodes:
        reason = "changes from run to run"
    if not all(rerun.failed for rerun in reruns):
        return f"The result {reason}. So the example may not show the mistake: run it a few times."
    for name in attempt.wrong_gradients:
        if not all(close(rerun.gradient(name), attempt.gradient(name)) for rerun in reruns):
            return f"The result {reason}. So you may see another wrong number."
    return ""


def left_to_write(engine: Engine, usages: Usages, without_step: list[Usage]) -> Iterator[str]:
    """Yield what an unfinished engine needs next, in the order in which one would write it."""
    node = engine.cls.__name__
    if not usages:
        yield f"an op, such as a + b, that returns a new {node}. The check found none."
    if engine.driver:
        return
    gradient = f".{engine.gradient_name}" if engine.gradient_name else "gradient"
    if not engine.starts_with_gradient():
        yield f"a {gradient} for each new {node}: an attribute that starts at 0."
    methods = ", ".join(dict.fromkeys(usage.method for usage in without_step))
    if engine.step and methods:
        yield f"the {engine.step.name}() of the result of {methods}. It passes no gradient on yet."
    elif methods:
        yield (
            f"for {methods}, a backward step that adds the slope times the result's {gradient} to "
            "each input's. The check found none on the result that it could run by itself."
        )
    action = f"calls their {engine.step.name}()" if engine.step else "takes their steps"
    task = (
        f"a method that runs the whole backward pass. It sets the output's {gradient} to 1, lists "
        f"the nodes, each after its inputs, and {action} in reverse."
    )
    if engine.stopped_methods:
        names = ", ".join(f"{name}()" for name in engine.stopped_methods)
        yield (
            f"{task} The check stopped {names} before it could use a file, the keyboard or a "
            "package other than NumPy. If that is your backward pass, name it `backward`."
        )
    else:
        yield (
            f"{task} If you have written it elsewhere, the check needs a method of {node} that "
            f"calls it, takes no arguments, and leaves each input's {gradient} on that input."
        )
