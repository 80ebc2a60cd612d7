"""This file finds the mistakes, and decides whether each lies in an op or in the driver.

One mistake makes many experiments fail. We report it once, at the place where it is to be mended.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from .advice import Finding
from .attempts import Engine
from .each_op import mistakes_in_ops, mistakes_in_values
from .graphs import search_graphs, watch_driver
from .nodes import inputs_of
from .operations import built_from
from .programs import Program, Usage, Usages, close, on_two_nodes, one_op

# If most ops show one of these kinds alike, the driver is at fault, and this is its mistake.
IN_THE_DRIVER = {
    "unlinked": "too_early",
    "stops": "too_early",
    "restarted": "restarted",
    "crash": "crash",
}
PartsOfOps = dict[Usage, set[str]]  # the methods of the other ops that each is built from


def find_mistakes(engine: Engine, usages: Usages) -> list[Finding]:
    """Return the mistakes of an engine that has a driver."""
    findings = _experiment(engine, usages)
    is_settled = any(f.kind in ("crash", "equal_nodes") and not f.usage for f in findings)
    if findings and engine.step and not is_settled:
        return _with_driver_watched(engine, usages, findings)
    return findings


class Progress(NamedTuple):
    """This says how far an engine without a driver has come."""

    findings: list[Finding]
    with_step: list[Usage]
    without_step: list[Usage]


def check_progress(engine: Engine, usages: Usages) -> Progress:
    """Check the values, and those steps that are written. We take the steps one by one."""
    parts = built_from(engine, usages)
    findings = mistakes_in_values(engine, usages)
    broken = {finding.usage for finding in findings}
    with_step, without_step = [], []
    for usage, points in usages.items():
        if usage in broken:
            continue
        inputs = inputs_of(engine.forward(one_op(usage, points[0])).nodes["out"], engine.cls)
        if parts[usage] or any(inputs_of(x, engine.cls) for x in inputs):
            continue  # it is built from other ops, and uses their steps
        if _has_step(engine, usage, usages):
            with_step.append(usage)
        else:
            without_step.append(usage)
    findings += _blame_ops(mistakes_in_ops(engine, {usage: usages[usage] for usage in with_step}))
    findings = _without_inherited(findings, parts, is_order_wrong=False)
    return Progress(findings, with_step, without_step)


def _has_step(engine: Engine, usage: Usage, usages: Usages) -> bool:
    """Return whether the op's result has a step that does anything at all, rightly or not."""
    if engine.step is None:
        return False
    for point in usages[usage]:
        attempt = engine.attempt(one_op(usage, point))
        if not callable(getattr(attempt.nodes["out"], engine.step.name, None)):
            return False
        if isinstance(attempt.error, NotImplementedError):
            return False
        if any(attempt.gradient(name) != 0.0 for name in attempt.program.inputs):
            return True
    return False


def _experiment(engine: Engine, usages: Usages) -> list[Finding]:
    """Test first the start of the backward pass, then each op, and then whole graphs."""
    findings = []
    everywhere = _mistake_in_every_op(engine, usages)
    if everywhere and everywhere.kind == "no_seed":
        no_seed = everywhere
        engine = replace(engine, we_seed=True)
        everywhere = _mistake_in_every_op(engine, usages)
        if everywhere and everywhere.kind == "nothing_arrives":  # so it lacks more than a seed
            return [Finding("idle", no_seed.attempt)]
        if everywhere and everywhere.kind == "crash" and not no_seed.attempt.crash:
            return [no_seed]  # the class does not let us set a gradient
        findings.append(no_seed)
    if everywhere:
        if everywhere.kind != "no_seed":
            findings.append(everywhere)
        in_ops = mistakes_in_values(engine, usages)
    else:
        in_ops = mistakes_in_ops(engine, usages)
    parts = built_from(engine, usages) if in_ops else {}

    common = _common_to_most_ops(in_ops, parts)
    if common:
        findings.append(Finding(IN_THE_DRIVER[common.kind], common.attempt))
        in_ops = [finding for finding in in_ops if finding.symptom != common.symptom]
    elif not everywhere:
        in_ops = _blame_ops(in_ops)
        faulty = {finding.usage for finding in in_ops}
        in_graph = search_graphs(engine, {u: usages[u] for u in usages if u not in faulty})
        if in_graph:
            findings.append(in_graph)
    is_order_wrong = any(finding.cause == "no_topological_order" for finding in findings)
    return (findings + _without_inherited(in_ops, parts, is_order_wrong)) or in_ops


def _mistake_in_every_op(engine: Engine, usages: Usages) -> Finding | None:
    """Look for a mistake that spoils every op alike, such as an output that is not set to 1."""
    basic = on_two_nodes(usages)[:2]
    attempts = [engine.attempt(one_op(usage, usages[usage][0])) for usage in basic]
    for attempt in attempts:
        seed = attempt.gradient("out")
        if attempt.failed and not attempt.wrong_values and not close(seed, 1.0):
            right = attempt.program.gradients
            is_multiple = all(close(attempt.gradient(x), seed * right[x]) for x in right)
            if is_multiple or not replace(engine, we_seed=True).attempt(attempt.program).failed:
                return Finding("no_seed", attempt)
    new_node = engine.forward(Program({"a": 2.0}), afterwards=lambda nodes: None)
    if attempts and attempts[0].wrong_gradients and abs(new_node.gradient("a")) > 0:
        return Finding("new_node", attempts[0])
    if len(attempts) < 2:
        return None

    first, second = attempts
    if first.crash and first.crash == second.crash:
        return Finding("crash", first)
    if all(attempt.gradient("a") == attempt.gradient("b") == 0.0 for attempt in attempts):
        return Finding("nothing_arrives", first)
    if second.wrong_gradients:
        both = engine.attempt(one_op(basic[1], (2, -3), "y").then("out", basic[0], "y", "y"))
        if all(both.gradient(name) == 1.0 for name in "aby"):
            return Finding("restarted", second)
    return None if first.failed else _try_equal_nodes(engine, basic[0])


def _try_equal_nodes(engine: Engine, usage: Usage) -> Finding | None:
    """Run one graph twice: with two results that hold the same number, and without."""

    def graph(c: float) -> Program:
        two_results = one_op(usage, (2, 3), "y").then("z", usage, "c", "b", c=c)
        return two_results.then("out", usage, "y", "z")

    equal = engine.attempt(graph(2.0))
    unequal = engine.attempt(graph(4.0))
    defines_equality = any("__eq__" in vars(base) for base in engine.cls.__mro__[:-1])
    if defines_equality and equal.wrong_gradients and not unequal.failed:
        return Finding("equal_nodes", equal)
    return None


def _common_to_most_ops(findings: list[Finding], parts: PartsOfOps) -> Finding | None:
    """Return a finding that most basic ops share, so that it cannot be the mistake of one."""
    basic = {usage.op for usage in parts if not parts[usage]}
    for finding in findings:
        alike = basic & {f.usage.op for f in findings if f.usage and f.symptom == finding.symptom}
        is_most = len(alike) > max(1, len(basic) / 2)
        if finding.kind in IN_THE_DRIVER and is_most and alike & {"add", "mul"}:
            return finding
    return None


def _blame_ops(findings: list[Finding]) -> list[Finding]:
    """Turn "restarted" into "chain": with a right driver, it means that an op lacks a factor."""
    return [f._replace(kind="chain") if f.kind == "restarted" else f for f in findings]


def _without_inherited(
    findings: list[Finding], parts: PartsOfOps, is_order_wrong: bool
) -> list[Finding]:
    """Leave out each finding that a mistake in one of the op's parts can account for."""

    def is_inherited(finding: Finding) -> bool:
        usage = finding.usage
        if usage is None or not parts[usage]:
            return False
        causes_below = {
            other.cause
            for other in findings
            if other.usage
            and other.usage.method in parts[usage]
            and usage.method not in parts[other.usage]
        }
        if finding.cause == "wrong_value":
            return "wrong_value" in causes_below
        if finding.cause == "crash":
            return "wrong_value" in causes_below or "crash" in causes_below
        return bool(causes_below) or is_order_wrong

    return [finding for finding in findings if not is_inherited(finding)]


def _with_driver_watched(engine: Engine, usages: Usages, findings: list[Finding]) -> list[Finding]:
    """Judge the ops again in our own order, since a wrong order makes right ops look wrong."""
    engine = replace(engine, we_seed=any(finding.kind == "no_seed" for finding in findings))
    driven_by_us = replace(engine, we_seed=False, we_drive=True)
    out_of_turn = watch_driver(engine, usages)
    if out_of_turn is None:
        in_ops = [finding for finding in findings if finding.usage and finding.kind != "crash"]
        if in_ops and not _experiment(driven_by_us, usages):
            # The ops are right, so the driver spoils their work in some other way.
            others = [finding for finding in findings if finding not in in_ops]
            return others or [Finding("unknown", in_ops[0].attempt)]
        return findings

    kept = [finding for finding in findings if finding.cause and not finding.usage]
    if not any(finding.cause == out_of_turn.cause for finding in kept):
        kept.append(out_of_turn)
    for finding in _experiment(driven_by_us, usages):
        # The example must show the numbers that the learner's own driver gives.
        attempt = engine.attempt(finding.attempt.program)
        if finding.usage and attempt.failed and attempt.crash == finding.attempt.crash:
            kept.append(finding._replace(attempt=attempt))
    return kept
