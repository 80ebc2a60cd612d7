"""What to tell a learner about each kind of finding."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence

from .programs import Finding

# kind: (its cause, what to say). A cause is None where the experiment does not show one.
ADVICE: dict[str, tuple[str | None, str]] = {
    "crash": ("crash", "Your code stops on this example."),
    "no_seed": (
        "no_seed",
        "The output's own gradient is not 1, and every other gradient is a multiple of it. "
        "Set self.grad = 1 in backward(), before any node passes its gradient on.",
    ),
    "value": (
        "wrong_value",
        "The result is wrong before backward() is even called. Look at how {where} computes it.",
    ),
    "swapped": (
        "wrong_value",
        "The result is what the operands would give if they were swapped. Look at {where}: "
        "in a method such as __rsub__, self is the operand on the right.",
    ),
    "changed_input": (
        "wrong_value",
        "An input's data has changed. An op should make a new Value, and leave its inputs as "
        "they are. Look at {where}.",
    ),
    "slope": (
        "wrong_rule",
        "The result is right, but its slope is not. Work out the derivative on paper, and "
        "compare it with the backward step of {where}.",
    ),
    "sign": (
        "wrong_rule",
        "The result is right, but a slope has the wrong sign. Look for a lost or an extra minus "
        "in the backward step of {where}.",
    ),
    "no_slope": (
        "wrong_rule",
        "The result is right, but an input gets no gradient. In {where}, check that the new node "
        "records each input, is given its backward step, and that the step adds to each input.",
    ),
    "chain": (
        "missing_chain",
        "The gradient is the same whatever comes after this op. The chain rule is slope times "
        "the gradient from above: look for a missing `* out.grad` in the backward step of {where}.",
    ),
    "half_chain": (
        "missing_chain",
        "Only a part of the slope is multiplied by the gradient from above. Look at the brackets "
        "in the backward step of {where}: it should read (slope) * out.grad.",
    ),
    "overwritten": (
        "overwritten_gradient",
        "A Value that is used twice keeps the gradient from one use only, but needs their sum. "
        "Look for `=` in place of `+=` in the backward step of {where}.",
    ),
    "order": (
        "no_topological_order",
        "A result that is used twice passes its gradient on before it is complete, or more than "
        "once. In backward(), first list the nodes, each once and after its inputs. Then go "
        "through that list in reverse.",
    ),
    "too_early": (
        "no_topological_order",
        "The gradient goes back one step and no further, so a node's turn comes before its "
        "gradient does, or never. In backward(), list every node after its inputs, and go "
        "through that list in reverse, from the output.",
    ),
    "out_of_turn": (
        "no_topological_order",
        "backward() takes a node's backward step too early, more than once, or never. It should "
        "list each node once, after the loop over that node's inputs and not inside it. Then it "
        "should go through that list in reverse.",
    ),
    "restarted": (
        "no_topological_order",
        "A node other than the output has its gradient set to 1, as if backward() had started "
        "again there. Only the output starts at 1: list the nodes, each after its inputs, and run "
        "their backward steps in reverse.",
    ),
    "nothing_arrives": (
        None,
        "No gradient reaches the inputs, whatever the op. Check that each op gives its new node "
        "a backward step, and that backward() calls those steps.",
    ),
    "idle": (
        None,
        "backward() changes no gradient, not even the output's. If you have written it, look for "
        "an attribute that hides it, as self.backward does where self._backward is meant.",
    ),
    "stops": (
        None,
        "The gradient is right when this op is the last, and 0 when another comes after it. "
        "Look at what the backward step of {where} reads, and at which node is given that step.",
    ),
    "unlinked": (
        None,
        "The gradient reaches this op's input, but goes no further back. Check that {where} "
        "records every input in the new node, so that backward() can find them.",
    ),
    "misplaced": (
        None,
        "A later use of an input wipes out an earlier one, even if its result is never used. So "
        "{where} stores something on its input. The backward step belongs to the new node: "
        "out._backward, and not self._backward.",
    ),
    "same_operand": (
        None,
        "It goes wrong where one Value is both operands. Each of the two uses adds to its "
        "gradient, but a set or a dict of the inputs holds it only once.",
    ),
    "equal_nodes": (
        None,
        "It goes wrong only where two Values hold the same number. If the class has __eq__ or "
        "__hash__, a set or a list may take two such nodes for one.",
    ),
    "new_value": (None, "A new Value should hold its number, and a gradient of 0. See __init__."),
    "unknown": (
        None,
        "This is none of the mistakes that I know. Work the example on paper, then print each "
        "node's data and grad, from the output back, to find the first that differs.",
    ),
}
# What Python's words usually mean in an engine.
HINTS = {
    "'NoneType' object is not callable": "Store the backward step itself, with no () after it.",
    "object is not iterable": "A tuple of one input needs a comma: (self,).",
    "unhashable type": "A class with __eq__ cannot go in a set. On a dataclass, say eq=False.",
    "'(int|float)' object has no attribute": "Wrap a plain number in a Value before using it.",
    "has no attribute '(data|grad|backward)'": "The check needs .data, .grad and .backward().",
    "unsupported operand|bad operand": "This line may use an operator that you have yet to write.",
}


def cause_of(finding: Finding) -> str | None:
    """The finding's name in `.causes`."""
    return ADVICE[finding.kind][0]


def explain(findings: Sequence[Finding], remarks: Sequence[str]) -> str:
    """A headline, then each mistake with its example.

    pytest shows only the two ends of a long message, so those hold the causes and the numbers.
    """
    groups: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.kind, finding.trial.crash), []).append(finding)
    titles, parts = [], []
    for (kind, crash), group in groups.items():
        forms = [finding.form for finding in group if finding.form]
        ops = ", ".join(dict.fromkeys(form.op for form in forms))
        where = ", ".join(dict.fromkeys(form.method for form in forms))
        title = (cause_of(group[0]) or "a mistake") + f" in {ops}" * bool(ops)
        advice = textwrap.fill(f"{title}: {ADVICE[kind][1].format(where=where)}", 96)
        example = textwrap.indent(group[0].trial.example(), "    ")
        titles.append(title)
        hint = next((f"Hint: {HINTS[words]}" for words in HINTS if re.search(words, crash)), "")
        parts.append("\n".join(filter(None, [advice, crash, hint, example])))
    headline = f"Not right yet: {'; '.join(dict.fromkeys(titles))}."
    return "\n\n".join(["\n".join([headline, *remarks]), *parts])
