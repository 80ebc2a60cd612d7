"""The chain rule on one expression, and why the order of the backward pass matters."""

import tinygrad_edu as tg
from tinygrad_edu import Value

x = Value(2, "x")
h = x * 3
square = h * h
y = square + h
h.label, square.label, y.label = "h", "h²", "y"

y.backward()
print(f"y = h² + h with h = 3x, so ∂y/∂x = (2h + 1)·3. At x = 2, backward gives {x.grad:g}.")
print("Wrote", tg.draw(y).save("out/02_chain_rule.svg"))


def pass_back_at_once(node):
    """The tempting way: as soon as a node is given some gradient, pass on all that it has."""
    for source, slope in zip(node.inputs, node.slopes):
        source.grad += node.grad * slope
    for source in dict.fromkeys(node.inputs):
        pass_back_at_once(source)


x.grad = h.grad = square.grad = 0.0
pass_back_at_once(y)
print(f"\nWithout a topological order, the same rules give {x.grad:g}.")
print("Notice that h has two users, y and h². It is visited from each, and so passes its")
print("gradient on twice. A node must wait until all its users are done, and then go once.")
