"""Write the pages that come from the code: python docs/generate.py"""

import inspect
import re
from pathlib import Path

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import Value, delta, nn, ops, optim, tutor
from tinygrad_edu.sheet.formulas import show
from tinygrad_edu.sheet.graph import GraphSheet
from tinygrad_edu.sheet.graph_lines import SolvedGraph
from tinygrad_edu.sheet.precision import Precision
from tinygrad_edu.sheet.writing.markup import to_text
from tinygrad_edu.support.report import Report
from tinygrad_edu.tutor.code.report import CodeReport

NOTICE = "Generated from the code by `python docs/generate.py`."

# The methods and properties that users call. Any others are for the package's own use.
MEMBERS = {
    tg.History: "plot",
    Value: "backward pass_back detach data label inputs slopes is_constant from_op",
    nn.Module: "forward parameters zero_grad predict state_dict load_state_dict",
    nn.MLP: "forward predict save",
    optim.Optimizer: "zero_grad step lr spare settings rule",
    tutor.Exercise: "random of_graph vary sheet key form practice mark hidden_mistakes",
    tg.estimators.Classifier: "fit predict predict_proba predict_log_proba decision_function",
    tg.estimators.Regressor: "fit predict",
}


def results():
    """What the calls return: its class, the calls that give it, and the members that users call."""
    x = Value(2)
    unit = nn.MLP(1, [1], seed=0)
    exercise = tutor.Exercise(unit, [1], [1])
    layer_report = tutor.check_layer(np.exp, lambda dout, x: dout * np.exp(x), np.ones(1))
    examples = [
        (tg.draw(x), "tg.draw tg.draw_network", "png save"),
        (
            delta.worksheet(unit, [1], [1]),
            "delta.worksheet Exercise.sheet Exercise.key",
            "steps to_text to_markdown to_latex to_html save",
        ),
        (tg.explain(x), "tg.explain tg.explain_network", "to_html"),
        (exercise.form(), "tg.playground Exercise.form Exercise.practice", "to_html save"),
        (tg.jit(tg.total), "tg.jit", "value_and_grad tape"),
        (delta.backprop(unit, [1], [1]), "delta.backprop delta.batch", ""),
        (exercise.blanks[0], "Exercise.blanks", ""),
        (Report(True, ""), "tg.gradcheck", ""),
        (tg.find_nan(x), "tg.find_nan", ""),
        (delta.check(unit, [[1]], [1]), "delta.check", ""),
        (delta.diagnose(unit, [1], [1], {"layers.0.bias": [0]}), "delta.diagnose", ""),
        (exercise.mark({}), "Exercise.mark", "save"),
        (CodeReport(True, ""), "tutor.check_layer tutor.check_backprop tutor.check_engine", ""),
        (layer_report, "tutor.check_layer", ""),
        (tutor.check_backprop(lambda weights, biases, x, d: None), "tutor.check_backprop", ""),
        (tutor.check_engine(Value), "tutor.check_engine", ""),
    ]
    return [(type(result), calls.split(), members) for result, calls, members in examples]


def public_names():
    """Each section's title, with the name and the object of all that users call in it."""
    things = {name: getattr(tg, name) for name in [*tg.__all__, "estimators"]}
    modules = {name: thing for name, thing in things.items() if inspect.ismodule(thing)}
    yield "tinygrad_edu", [(f"tg.{name}", things[name]) for name in things if name not in modules]
    for title, module in modules.items():
        yield title, [(f"{title}.{name}", getattr(module, name)) for name in module.__all__]


def signature(name, thing):
    """The call, without annotations."""
    if not callable(thing) or thing is tg.TraceError:
        return name
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(thing).parameters.values()
        if parameter.name != "self" and not parameter.name.startswith("_")
    ]
    text = str(inspect.Signature(parameters)).replace("<factory>", "[]")
    return name + re.sub(r"<function (\w+) at \w+>", r"\1", text)


def description(thing):
    """The docstring as Markdown, with its examples in a block of code."""
    return re.sub(r"(?s)(>>>.*)", r"```pycon\n\1\n```", inspect.getdoc(thing))


def member_list(kind, names):
    """A bullet for each member, with the member's description indented under it."""
    bullets = []
    for name in names.split():
        member = getattr(kind, name)
        text = description(member).replace("\n", "\n  ").replace("\n  \n", "\n\n")
        bullets.append(f"- `{signature('.' + name, member)}`: {text}")
    return "\n".join(bullets)


def reference():
    """The API reference."""
    parts = ["# API reference", f"{NOTICE} Ops such as `tg.exp` are in [ops.md](ops.md)."]
    for section, things in public_names():
        parts.append(f"## {section}")
        for name, thing in things:
            if not isinstance(thing, ops.Op):
                parts += [f"### {name}", f"`{signature(name, thing)}`", description(thing)]
                parts.append(member_list(thing, MEMBERS.get(thing, "")))
    parts.append("## What the calls return")
    kinds = [kind for kind, _, _ in results()]
    for kind, calls, members in results():
        origin = "From " + ", ".join(f"`{call}`" for call in calls) + "."
        if kind.__base__ in kinds:
            base = kind.__base__.__name__
            origin += f" It also has all that a [{base}](#{base.lower()}) has."
        parts += [f"### {kind.__name__}", origin, description(kind), member_list(kind, members)]
    return "\n\n".join(part for part in parts if part) + "\n"


def op_table():
    """Each op's rule, printed by running it."""
    lines = ["# The ops", "", f"{NOTICE} Each slope is the op's own rule, printed.", ""]
    lines += ["| Op | Reached as | out | ∂out/∂a, ∂out/∂b, … |", "|---|---|---|---|"]
    for name, op in ops.TABLE.items():
        count = op.partials.__code__.co_argcount - 1 or {"dot": 4}.get(name, 3)
        number = 1.0 if name == "take" else 0.5  # an index is whole, and 0.5 is in most domains
        out = op(*[Value(number, letter) for letter in "abcd"[:count]])
        out.label = "out"
        graph = SolvedGraph(GraphSheet(out), Precision(6))
        formulas = [show(graph.sheet.formula(out), graph.symbols)]
        formulas += [graph.slope(out, position) for position in range(count)]
        value, *slopes = ("`" + to_text(text).replace("|", r"\|") + "`" for text in formulas)
        way = f"`tg.{name}`" if name in tg.__all__ else OPERATORS.get(name, "inside rules")
        if hasattr(Value, name):
            way += f", `a.{name}()`"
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
