"""`check_engine`: find the mistakes in a learner's own micrograd."""

from __future__ import annotations

import contextlib
import html
import textwrap
from collections.abc import Iterator, Sequence

from ....support.report import for_notebook
from ..report import CodeReport
from ..running import Crash, run
from .advice import cause_of, explain
from .forms import OPS, Forms, methods_used, points_to_try
from .graphs import search_graphs, watch_order
from .probes import (
    probe_alone,
    probe_bystander,
    probe_chain,
    probe_links,
    probe_sharing,
    probe_start,
)
from .programs import Endless, Engine, Finding, Form, Program, close, one_step

# What most ops show alike is the fault of backward(), and this is what it then means.
IN_BACKWARD = {
    "unlinked": "too_early",
    "stops": "too_early",
    "restarted": "restarted",
    "crash": "crash",
}
ADD = Form("add", "__add__", "VV")
DEPTH = 2000  # beyond Python's usual limit on recursion


class EngineReport(CodeReport):
    """What `check_engine` found.

    `causes` names the mistakes, `ops` the ops at fault, and `missing` those that the engine lacks.
    `example` is the smallest failing program, or "". `remarks` are limits, and no faults.
    """

    def __init__(
        self, findings: Sequence[Finding], has: Sequence[str] = (), remarks: Sequence[str] = ()
    ) -> None:
        findings = sorted(findings, key=lambda finding: len(finding.trial.program.steps))
        self.ops = list(dict.fromkeys(finding.form.op for finding in findings if finding.form))
        self.missing = [op for op in OPS if op not in has]
        self.remarks = list(remarks)
        if findings:
            summary, example = explain(findings, remarks), findings[0].trial.example()
        else:
            lines = [f"Your engine passed every test, of {', '.join(has)}.", *remarks]
            summary, example = "\n".join(textwrap.fill(line, 96) for line in lines), ""
        causes = list(dict.fromkeys(filter(None, map(cause_of, findings))))
        super().__init__(not findings, summary, causes, example)

    def __repr__(self) -> str:
        return self.summary  # each mistake's example is in it

    def _repr_html_(self) -> str:
        return for_notebook(f'<pre style="white-space: pre-wrap">{html.escape(self.summary)}</pre>')


def check_engine(cls: type) -> EngineReport:
    """Test a class like micrograd's `Value`, and explain its mistakes with the smallest examples.

    It needs `cls(number)`, `.data`, `.grad` and `.backward()`, and tries whichever operators and
    methods it finds. In `.ops`, every `**` is "pow". An op that is only built from a wrong one,
    as `-` may be from `*`, is not blamed. Methods such as `leaky_relu` and `gelu`, whose constants
    vary, must have the slope of their own values.

    >>> from tinygrad_edu import Value
    >>> report = check_engine(Value)
    >>> report.ok, report.causes, report.ops
    (True, [], [])
    """
    if not isinstance(cls, type):
        raise TypeError("check_engine takes the class itself, as in check_engine(Value)")
    engine, has = Engine(cls), list(OPS)  # no op is called missing until it has been looked for
    try:
        new = engine.attempt(Program({"a": 2.0}), backwards=0)
        if new.failed:
            return EngineReport([Finding("crash" if new.crash else "new_value", new)], has)
        forms = points_to_try(engine)
        has = list(dict.fromkeys(form.op for form in forms))
        # With no op at all, show what becomes of a sum.
        findings = _mistakes(engine, forms or {ADD: OPS["add"][0]})
        findings = findings and _with_order_watched(engine, forms, findings)
    except Endless as endless:
        steps = [*endless.trial.program.steps.values()]
        form = steps[0][0] if len(steps) == 1 and not endless.trial.reached_backward else None
        findings = [Finding("crash", endless.trial, form)]
    remarks = []
    with contextlib.suppress(Endless):
        for remark in () if findings else _limits(engine, forms):
            remarks.append(f"Remark, not a fault: {remark}")
    return EngineReport(findings, has, remarks)


def _mistakes(engine: Engine, forms: Forms) -> list[Finding]:
    start = probe_start(engine, forms)
    findings = [start] if start else []
    if start and start.kind == "no_seed":
        engine = Engine(engine.cls, seeded=True)
        start = probe_start(engine, forms)
        if start and start.kind == "nothing_arrives":  # so a seed is not what is lacking
            return [Finding("idle", findings[0].trial)]
        findings += [start] if start and start.kind != "no_seed" else []
    elif _starts_with_a_gradient(engine):
        trial = engine.attempt(one_step(form := next(iter(forms)), forms[form][0]))
        findings = [start := Finding("new_value", trial)] if trial.wrong() else findings
    if start:  # no gradient can be trusted, but the values can still be judged
        trials = ((f, engine.attempt(one_step(f, p[0]), backwards=0)) for f, p in forms.items())
        in_ops = [Finding("value", trial, form) for form, trial in trials if trial.wrong()]
    else:
        in_ops = _in_ops(engine, forms)
    used = methods_used(engine, forms) if in_ops else {}

    if shared := _in_backward(in_ops, used):
        findings.append(Finding(IN_BACKWARD[shared.kind], shared.trial))
        in_ops = [finding for finding in in_ops if _symptom(finding) != _symptom(shared)]
    elif not start:
        in_ops = [f._replace(kind="chain") if f.kind == "restarted" else f for f in in_ops]
        faulty = {finding.form for finding in in_ops}
        graph = search_graphs(engine, {form: forms[form] for form in forms if form not in faulty})
        findings += [graph] if graph else []
    bad_order = any(cause_of(finding) == "no_topological_order" for finding in findings)
    own = [f for f in in_ops if not _is_inherited(f, in_ops, used, bad_order)]
    return findings + (own if own or findings else in_ops)


def _with_order_watched(engine: Engine, forms: Forms, findings: list[Finding]) -> list[Finding]:
    """A wrong order makes right ops look wrong, so if one is seen, judge the ops in our order."""
    engine = Engine(engine.cls, seeded=any(finding.kind == "no_seed" for finding in findings))
    is_settled = any(f.kind in ("crash", "equal_nodes") and not f.form for f in findings)
    order = None if is_settled else watch_order(engine, forms)
    if order is None:
        in_ops = [finding for finding in findings if finding.form and finding.kind != "crash"]
        if in_ops and not is_settled and not _mistakes(Engine(engine.cls, walked=True), forms):
            # The ops are right, so `backward` spoils their work in some other way.
            return [f for f in findings if f not in in_ops] or [Finding("unknown", in_ops[0].trial)]
        return findings
    kept = [finding for finding in findings if not finding.form and cause_of(finding)]
    kept += [order] * (cause_of(order) not in map(cause_of, kept))
    for finding in _mistakes(Engine(engine.cls, walked=True), forms):
        trial = engine.attempt(finding.trial.program)  # the example must show their own numbers
        if finding.form and trial.failed and trial.crash == finding.trial.crash:
            kept.append(finding._replace(trial=trial))
    return kept


def _symptom(finding: Finding) -> tuple[str, str]:
    return finding.kind, finding.trial.crash


def _in_backward(findings: Sequence[Finding], used: dict[Form, set[str]]) -> Finding | None:
    basic = {form.op for form, methods in used.items() if not methods}
    for finding in findings:
        alike = basic & {f.form.op for f in findings if f.form and _symptom(f) == _symptom(finding)}
        if (
            finding.kind in IN_BACKWARD
            and alike & {"add", "mul"}
            and len(alike) > max(1, len(basic) / 2)
        ):
            return finding
    return None


def _starts_with_a_gradient(engine: Engine) -> bool:
    try:
        return bool(run(lambda: engine.cls(2.0).grad not in (0, None)))
    except Crash:
        return False


def _in_ops(engine: Engine, forms: Forms) -> list[Finding]:
    alone = {form: probe_alone(engine, form, points) for form, points in forms.items()}
    findings = [finding for finding in alone.values() if finding]
    broken = {f.form for f in findings if cause_of(f) in ("crash", "wrong_value")}
    working = [form for form in forms if form not in broken]
    helpers = sorted((f for f in working if f.kinds == "VV"), key=lambda form: bool(alone[form]))

    def helper(*ops: str) -> Form | None:
        """An op to try the others with: if possible, one with right slopes."""
        return next((form for form in helpers if form.op in ops), None)

    if top := helper("add", "mul"):
        misplaced = [probe_bystander(engine, form, forms[form], top) for form in working]
        findings += filter(None, misplaced)
        working = [form for form, found in zip(working, misplaced) if not found]
        helpers = [form for form in helpers if form in working]
    if (feed := helper("add", "mul")) and not alone[feed]:
        for form in working:
            if unlinked := probe_links(engine, form, forms[form], feed):
                findings.append(unlinked)
                helpers = [other for other in helpers if other != form]
    scale, join = helper("mul", "div"), helper("add", "mul", "sub")
    for form in working:
        chain = scale and probe_chain(engine, form, forms[form], scale)
        if chain and not (chain.kind == "unknown" and alone[form]):
            findings.append(chain)
        if join and (sharing := probe_sharing(engine, form, forms[form], join)):
            findings.append(sharing)
    return findings


def _is_inherited(
    finding: Finding, others: Sequence[Finding], used: dict[Form, set[str]], bad_order: bool
) -> bool:
    """Whether a mistake in an op that this one is built from can account for the finding."""
    form, cause = finding.form, cause_of(finding)
    if form is None or not used[form]:
        return False
    below = {
        cause_of(other)
        for other in others
        if other.form and other.form.method in used[form] and form.method not in used[other.form]
    }
    if cause == "wrong_value":
        return cause in below
    if cause == "crash":
        return bool(below & {"crash", "wrong_value"})
    return bool(below) or bad_order


def _limits(engine: Engine, forms: Forms) -> Iterator[str]:
    """What a right engine cannot do, or does in a way that is worth knowing."""
    lacking = [
        wanted.text(*["2" if kind == "n" else name for name, kind in zip("ab", kinds)])
        for op, method in dict.fromkeys((f.op, f.method) for f in forms if f.kinds in ("VV", "Vn"))
        for kinds, name in (("VV", method), ("Vn", method), ("nV", "__r" + method[2:]))
        if (wanted := Form(op, name, kinds)) not in forms
    ]
    if lacking:
        yield f"It does not take {', '.join(lacking)}."
    for form in (form for form in forms if form.op in ("tanh", "sigmoid", "softplus")):
        if any(engine.attempt(one_step(form, [x])).failed for x in (-1000, 1000)):
            yield f"{form.op} fails on inputs as far from 0 as 1000."
    if ADD in forms:
        two = one_step(ADD, (2, 3), "y").then("out", ADD, "y", "b")
        if not close(engine.attempt(two, backwards=2)["a.grad"], 1.0):
            yield "A second backward() does not start afresh: reset the gradients first."
        steps = {f"v{i + 1}": (ADD, (f"v{i}", "a")) for i in range(DEPTH)}
        if engine.attempt(Program({"a": 1.0, "v0": 1.0}, dict(steps))).crash:
            yield f"A graph {DEPTH:,} steps deep is too much for it."
