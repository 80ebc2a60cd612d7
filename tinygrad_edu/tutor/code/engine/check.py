"""`check_engine` runs the stages of the check, and `EngineReport` says what they found."""

from __future__ import annotations

import contextlib
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from ..report import CodeReport
from .advice import Finding, explain, left_to_write
from .attempts import Engine, NeverEnds, NodesByName
from .driver import find_backward_pass
from .mistakes import check_progress, find_mistakes
from .names import inspect_new_node
from .nodes import attributes_of
from .operations import OPS, find_usages
from .programs import Program, Usage, Usages, close, one_op

DEPTH = 2000  # beyond Python's usual limit on recursion


def check_engine(cls: type) -> EngineReport:
    """Test a class like micrograd's `Value`, and explain its mistakes with the smallest examples.

    It needs `cls(number)`. It finds the attributes that hold the number and the gradient, and the
    method that runs the backward pass, under any names. A class that has no such method yet has
    its values and its one-node steps checked. It is not `ok`, and `.left_to_write` says why.

    It tries whichever operators and methods it finds. In `.ops`, every `**` is "pow". An op that
    is only built from a wrong one, as `-` may be from `*`, is not blamed. Methods such as
    `leaky_relu` and `gelu`, whose constants vary, must have the slope of their own values.

    >>> from tinygrad_edu import Value
    >>> report = check_engine(Value)
    >>> report.ok, report.causes, report.ops
    (True, [], [])
    """
    if not isinstance(cls, type):
        raise TypeError("check_engine takes the class itself, as in check_engine(Value)")
    engine = inspect_new_node(cls)
    usages = None
    try:
        new_node = engine.forward(Program({"a": 2.0}))
        if new_node.failed:
            return EngineReport([Finding("crash" if new_node.crash else "new_node", new_node)])
        usages = find_usages(engine)
        if _is_lazy(engine, usages):
            task = f"ops that set their result's .{engine.value_name} at once. It is None so far."
            passed = "The check cannot run this engine yet."
            return EngineReport([], usages, passed=passed, left_to_write=[task])
        engine = find_backward_pass(engine, usages)
        if engine.driver and usages:
            return _check_finished(engine, usages)
        return _check_unfinished(engine, usages)
    except NeverEnds as stopped:
        attempt = stopped.attempt
        at_fault = None
        if attempt.program.statements and not attempt.went_backward:
            at_fault, _ = next(iter(attempt.program.statements.values()))
        return EngineReport([Finding("crash", attempt, at_fault)], usages)


class EngineReport(CodeReport):
    """This is what `check_engine` has found.

    `causes` names the mistakes, `ops` the ops at fault, and `missing` those that the engine lacks.
    `example` is the smallest failing program, or "". `remarks` are limits, and no faults.
    `left_to_write` lists what an unfinished engine needs before it can pass.
    """

    def __init__(
        self,
        findings: Sequence[Finding],
        usages: Usages | None = None,
        *,
        passed: str = "",
        remarks: Sequence[str] = (),
        left_to_write: Sequence[str] = (),
    ) -> None:
        findings = sorted(findings, key=lambda finding: len(finding.attempt.program.statements))
        self.ops = list(dict.fromkeys(finding.usage.op for finding in findings if finding.usage))
        self.missing = []
        if usages is not None:  # no op is called missing until it has been looked for
            self.missing = [op for op in OPS if all(usage.op != op for usage in usages)]
        self.remarks = list(remarks)
        self.left_to_write = list(left_to_write)

        paragraphs = explain(findings)
        titles = "; ".join(dict.fromkeys(paragraph.title for paragraph in paragraphs))
        lines = [f"Not right yet: {titles}." if findings else passed, *remarks]
        lines += [f"Left to write: {task}" for task in left_to_write]
        # The smallest example is the report's own, which is printed last. The others go in here.
        for paragraph in paragraphs[1:]:
            lines += ["", paragraph.advice, textwrap.indent(paragraph.example, "    ")]
        example = ""
        if paragraphs:
            lines += ["", paragraphs[0].advice]
            example = paragraphs[0].example
        causes = dict.fromkeys(finding.cause for finding in findings if finding.cause)
        super().__init__(not findings and not left_to_write, "\n".join(lines), causes, example)


def _check_finished(engine: Engine, usages: Usages) -> EngineReport:
    findings = find_mistakes(engine, usages)
    if findings:
        return EngineReport(findings, usages)
    remarks = []
    with contextlib.suppress(NeverEnds):
        for limit in _limits(engine, usages):
            remarks.append(f"Remark, not a fault: {limit}")
    passed = f"Your engine passed every test, of {_list_ops(usages)}."
    if engine.driver and engine.driver.name != "backward":
        passed += f" Its backward pass is {engine.driver.name}()."
    return EngineReport([], usages, passed=passed, remarks=remarks)


def _check_unfinished(engine: Engine, usages: Usages) -> EngineReport:
    progress = check_progress(engine, usages)
    if usages and all(engine.forward(one_op(u, usages[u][0])).crash for u in usages):
        return EngineReport(progress.findings, usages)  # we cannot tell what else is written
    passed = "Not finished yet."
    if usages:
        passed += f" The values of {_list_ops(usages)} are right."
    if engine.step and progress.with_step:
        passed += f" So is the {engine.step.name}() of {_list_ops(progress.with_step)}."
    tasks = list(left_to_write(engine, usages, progress.without_step))
    return EngineReport(progress.findings, usages, passed=passed, left_to_write=tasks)


def _is_lazy(engine: Engine, usages: Usages) -> bool:
    """Return whether the ops only build a graph, whose values another method works out later."""
    results = [engine.forward(one_op(usage, usages[usage][0])).nodes.get("out") for usage in usages]
    return bool(results) and all(
        isinstance(out, engine.cls) and attributes_of(out).get(engine.value_name, 0) is None
        for out in results
    )


def _list_ops(usages: Iterable[Usage]) -> str:
    return ", ".join(dict.fromkeys(usage.op for usage in usages))


def _limits(engine: Engine, usages: Usages) -> Iterator[str]:
    """Yield what a right engine cannot do, or does in a way that is worth knowing."""
    refused = list(_refused_expressions(usages))
    if refused:
        yield f"It does not take {', '.join(refused)}."
    for usage in usages:
        may_overflow = usage.op in ("tanh", "sigmoid", "softplus")
        if may_overflow and any(engine.attempt(one_op(usage, [x])).failed for x in (-1000, 1000)):
            yield f"{usage.op} fails on inputs as far from 0 as 1000."
    add = next((usage for usage in usages if (usage.op, usage.operands) == ("add", "VV")), None)
    if add is None or engine.driver is None:
        return
    two_sums = one_op(add, (2, 3), "y").then("out", add, "y", "b")

    def backward_twice(nodes: NodesByName) -> None:
        engine.backward(two_sums, nodes)
        engine.backward(two_sums, nodes)

    if not close(engine.forward(two_sums, backward_twice).gradient("a"), 1.0):
        yield f"A second {engine.driver.name}() does not start afresh: reset the gradients first."
    deep = Program({"a": 1.0, "v0": 1.0})
    for i in range(DEPTH):
        deep.statements[f"v{i + 1}"] = (add, (f"v{i}", "a"))
    if engine.attempt(deep).crash:
        yield f"A graph {DEPTH:,} steps deep is too much for it."


def _refused_expressions(usages: Usages) -> Iterator[str]:
    """Yield the ways to write one of its operators that the engine refuses, such as `2 * b`."""
    operators = {
        usage.op: usage.method
        for usage in usages
        if usage.operands in ("VV", "Vn") and usage.method.startswith("__")
    }
    for op, method in operators.items():
        expressions = {
            Usage(op, method, "VV"): ("a", "b"),
            Usage(op, method, "Vn"): ("a", "2"),
            Usage(op, "__r" + method[2:], "nV"): ("2", "b"),
        }
        for usage, operands in expressions.items():
            if usage not in usages:
                yield usage.as_python(*operands)
