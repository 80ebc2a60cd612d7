"""Write the pages that come from the code: python docs/generate.py"""

import inspect
import re
from pathlib import Path

import tinygrad_edu as tg
from tinygrad_edu import Value, ops
from tinygrad_edu.judge.diagnosis import Diagnosis
from tinygrad_edu.native.jitted import Jitted
from tinygrad_edu.sheet.formulas import show
from tinygrad_edu.sheet.graph import GraphSheet
from tinygrad_edu.sheet.graph_lines import GraphLines
from tinygrad_edu.sheet.precision import Precision
from tinygrad_edu.sheet.writing.document import Document
from tinygrad_edu.sheet.writing.markup import to_text
from tinygrad_edu.show import Picture, Walkthrough
from tinygrad_edu.show.pages.page import Page
from tinygrad_edu.support.report import Report

NOTICE = "Generated from the code by `python docs/generate.py`."
RETURNED = (Report, tg.calculus.anomalies.Anomaly, Picture, Document, Walkthrough, Jitted)
RETURNED += (
    Page,
    tg.delta.passes.Pass,
    Diagnosis,
    tg.tutor.homework.blanks.Blank,
)
RETURNED += (tg.tutor.homework.marking.Marks, tg.tutor.code.report.CodeReport)


def public_names():
    """(title, object) for everything that a user can reach, section by section."""
    modules = [getattr(tg, name) for name in tg.__all__ if inspect.ismodule(getattr(tg, name))]
    modules.append(tg.estimators)
    things = [(f"tg.{name}", getattr(tg, name)) for name in tg.__all__]
    yield "tinygrad_edu", [pair for pair in things if not inspect.ismodule(pair[1])]
    for module in modules:
        short = module.__name__.rpartition(".")[2]
        yield short, [(f"{short}.{name}", getattr(module, name)) for name in module.__all__]
    yield "What the calls return", [(kind.__name__, kind) for kind in RETURNED]


def members(kind):
    """A class's public methods and properties, but for those of a base that has its own entry."""
    owners = kind.__mro__[:-1] if kind is Value else [kind]
    for name in dict.fromkeys(name for owner in owners for name in vars(owner)):
        part = getattr(kind, name)
        if not name.startswith("_") and (inspect.isfunction(part) or isinstance(part, property)):
            yield name, part


def signature(name, thing):
    """The call, without annotations."""
    if isinstance(thing, property) or thing in (*RETURNED, tg.TraceError):
        return name
    parts = [
        p.replace(annotation=p.empty)
        for p in inspect.signature(thing).parameters.values()
        if p.name != "self"
    ]
    return name + re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(parts)))


def reference():
    """The API reference."""
    lines = ["# API reference", "", f"{NOTICE} Ops such as `tg.exp` are in [ops.md](ops.md)."]
    for section, things in public_names():
        lines += ["", f"## {section}"]
        for name, thing in things:
            if isinstance(thing, ops.Op):
                continue
            text = re.sub(r"(?s)(>>>.*)", r"```pycon\n\1\n```", inspect.getdoc(thing))
            lines += ["", f"### {name}", "", f"`{signature(name, thing)}`", "", text]
            listed = [
                f"- `{signature('.' + member, part)}`: {' '.join(inspect.getdoc(part).split())}"
                for member, part in (members(thing) if inspect.isclass(thing) else ())
                if member not in ops.TABLE
            ]
            lines += ["", *listed] if listed else []
    return "\n".join(lines) + "\n"


def op_table():
    """Each op's rule, printed by running it."""
    lines = ["# The ops", "", f"{NOTICE} Each slope is the op's own rule, printed.", ""]
    lines += ["| Op | Reached as | out | ∂out/∂a, ∂out/∂b, … |", "|---|---|---|---|"]
    for name, op in ops.TABLE.items():
        count = op.partials.__code__.co_argcount - 1 or {"dot": 4}.get(name, 3)
        out = op(*[Value(1.0, letter) for letter in "abcd"[:count]])
        out.label = "out"
        graph = GraphLines(GraphSheet(out), Precision(6))
        formulas = [show(graph.sheet.formula(out), graph.symbols)]
        formulas += [graph.slope(out, position) for position in range(count)]
        value, *slopes = ("`" + to_text(text).replace("|", r"\|") + "`" for text in formulas)
        way = f"`tg.{name}`" if name in tg.__all__ else OPERATORS.get(name, "inside rules")
        way += f", `a.{name}()`" * hasattr(Value, name)
        lines.append(f"| {name} | {way} | {value} | {', '.join(slopes)} |")
    return "\n".join(lines) + "\n" + OP_NOTES


OPERATORS = {
    **{"add": "`+`", "sub": "`-`", "mul": "`*`", "div": "`/`", "neg": "`-a`", "abs": "`abs(a)`"},
    **{"pow": "`**`", "power": "`a ** number`", "identity": "inside `tg.grad`"},
    **{"largest": "`nn.MaxPool2d`", "known_log": "inside `log_loss`"},
}
OP_NOTES = """
- σ is the sigmoid. `1 − σ(a)` and `1 − tanh²(a)` are computed without the subtraction, so they
  stay accurate far into saturation.
- `step` is 1 above 0, and 0 elsewhere. `wins(a, b)` is 1 if a is larger, ½ at a tie, and 0 if not.
- `where(a, b, c)` is b if a > 0, else c. `dot`, `total`, `mean`, `logsumexp` and `take` take
  sequences of any length: `tg.dot([a, b], [c, d])`, `tg.take([a, b], c)`.
- `ratio`, `monomial` and `xlogy` give inf or NaN where `/`, `**` and `log` would raise.
"""
PAGES = {"reference.md": reference, "ops.md": op_table}

if __name__ == "__main__":
    for page, write in PAGES.items():
        Path(__file__).with_name(page).write_text(write(), encoding="utf-8")
