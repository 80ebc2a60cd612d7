"""Right engines in many styles. Each has some edits, and each edit makes one mistake."""

from typing import NamedTuple

ORDER, OVER, CHAIN = "no_topological_order", "overwritten_gradient", "missing_chain"
RULE, VALUE, SEED, CRASH = "wrong_rule", "wrong_value", "no_seed", "crash"

# Every style can use this. It needs each node's inputs in `.kids`.
COMMON = """
import dataclasses, functools, graphlib, heapq, itertools, math, uuid
import numpy as np

def ordered(node, order=None):
    order = [] if order is None else order
    if not any(node is other for other in order):
        for kid in node.kids:
            ordered(kid, order)
        order.append(node)
    return order
"""


class Style(NamedTuple):
    name: str  # of the class
    driver: str  # the line of an example that runs the backward pass
    source: str
    bugs: list  # of (old, new, cause)


STYLES = {}

STYLES["backward_is_a_closure"] = Style(
    "Node",
    "out.run_all()",
    """
class Node:
    def __init__(self, value, kids=()):
        self.value, self.gradient, self.kids = value, 0.0, set(kids)
        self.backward = lambda: None
    def __add__(self, other):
        new = Node(self.value + other.value, (self, other))
        def push():
            self.gradient += new.gradient
            other.gradient += new.gradient
        new.backward = push
        return new
    def __mul__(self, other):
        new = Node(self.value * other.value, (self, other))
        def push():
            self.gradient += other.value * new.gradient
            other.gradient += self.value * new.gradient
        new.backward = push
        return new
    def run_all(self):
        self.gradient = 1.0
        for node in reversed(ordered(self)):
            node.backward()
""",
    [
        ("self.gradient = 1.0", "pass", SEED),
        ("reversed(ordered(self))", "ordered(self)", ORDER),
        ("reversed(ordered(self))", "set(ordered(self))", ORDER),
        ("reversed(ordered(self))", "reverse(ordered(self))", CRASH),
        ("gradient += new", "gradient = new", OVER),
    ],
)

STYLES["backward_is_a_method_for_one_node"] = Style(
    "Value",
    "out.backprop()",
    """
class Value:
    def __init__(self, data, kids=(), op=None):
        self.data, self.grad, self.kids, self.op = data, 0, kids, op
    def __add__(self, other): return Value(self.data + other.data, (self, other), "+")
    def __mul__(self, other): return Value(self.data * other.data, (self, other), "*")
    def tanh(self): return Value(math.tanh(self.data), (self,), "tanh")
    def backward(self):
        if self.op == "+":
            for kid in self.kids:
                kid.grad += self.grad
        elif self.op == "*":
            left, right = self.kids
            left.grad += right.data * self.grad
            right.grad += left.data * self.grad
        elif self.op == "tanh":
            self.kids[0].grad += (1 - self.data ** 2) * self.grad
    def backprop(self):
        self.grad = 1
        for node in ordered(self)[::-1]:
            node.backward()
""",
    [
        ("self.grad = 1", "pass", SEED),
        ("[::-1]", "", ORDER),
        ("node.backward()", "node.backwards()", CRASH),
        ("(1 - self.data ** 2)", "(1 - self.data)", RULE),
        ("** 2) * self.grad", "** 2)", CHAIN),
    ],
)

STYLES["step_takes_the_gradient"] = Style(
    "Scalar",
    "out.differentiate()",
    """
class Scalar:
    def __init__(self, value, kids=(), slopes=()):
        self.value, self.grad, self.kids, self.slopes = value, 0.0, kids, slopes
    def __add__(a, b): return Scalar(a.value + b.value, (a, b), (1, 1))
    def __mul__(a, b): return Scalar(a.value * b.value, (a, b), (b.value, a.value))
    def exp(a): return Scalar(math.exp(a.value), (a,), (math.exp(a.value),))
    def backward(self, upstream):
        for kid, slope in zip(self.kids, self.slopes):
            kid.grad += slope * upstream
    def differentiate(self):
        self.grad = 1.0
        for node in reversed(ordered(self)):
            node.backward(node.grad)
""",
    [
        ("self.grad = 1.0", "pass", SEED),
        ("reversed(ordered(self))", "ordered(self)", ORDER),
        ("kid.grad +=", "kid.grad =", OVER),
        ("(b.value, a.value)", "(a.value, b.value)", RULE),
    ],
)

STYLES["closure_takes_the_gradient"] = Style(
    "Var",
    "out.go()",
    """
class Var:
    def __init__(self, data, kids=()):
        self.data, self.grad, self.kids, self.backward = data, 0.0, kids, None
    def _bump(self, amount): self.grad += amount
    def __add__(a, b):
        c = Var(a.data + b.data, [a, b])
        c.backward = lambda g=1.0: (a._bump(g), b._bump(g))
        return c
    def __mul__(a, b):
        c = Var(a.data * b.data, [a, b])
        c.backward = lambda g=1.0: (a._bump(g * b.data), b._bump(g * a.data))
        return c
    def go(self):
        self._bump(1.0)
        for node in reversed(ordered(self)):
            if node.backward:
                node.backward(node.grad)
""",
    [
        ("self._bump(1.0)", "pass", SEED),
        ("if node.backward:", "if True:", CRASH),
        ("g * b.data", "b.data", CHAIN),
    ],
)

STYLES["recursive"] = Style(
    "Var",
    "out.propagate()",
    """
class Var:
    def __init__(self, value, links=()):
        self.value, self.derivative, self.links = value, 0.0, links
    def __add__(a, b): return Var(a.value + b.value, [(a, 1.0), (b, 1.0)])
    def __mul__(a, b): return Var(a.value * b.value, [(a, b.value), (b, a.value)])
    def sin(a): return Var(math.sin(a.value), [(a, math.cos(a.value))])
    def propagate(self, above=1.0):
        self.derivative += above
        for node, slope in self.links:
            node.propagate(slope * above)
""",
    [
        ("slope * above", "slope * self.derivative", ORDER),
        ("derivative +=", "derivative =", OVER),
        ("math.cos", "math.sin", RULE),
    ],
)

STYLES["recursive_closures"] = Style(
    "Num",
    "out.backward(1.0)",
    """
class Num:
    def __init__(self, data, rule=lambda g: None):
        self.data, self.grad = data, 0.0
        def backward(g):
            self.grad += g
            rule(g)
        self.backward = backward
    def __add__(a, b): return Num(a.data + b.data, lambda g: (a.backward(g), b.backward(g)))
    def __mul__(a, b):
        return Num(a.data * b.data, lambda g: (a.backward(g * b.data), b.backward(g * a.data)))
""",
    [("self.grad += g", "self.grad = g", OVER), ("g * a.data", "a.data", CHAIN)],
)

STYLES["function_classes"] = Style(
    "Tensor",
    "out.backward()",
    """
class Function:
    @classmethod
    def apply(cls, *inputs):
        ctx = cls()
        ctx.inputs = inputs
        return Tensor(ctx.forward(*[x.data for x in inputs]), ctx)
class Add(Function):
    def forward(self, x, y): return x + y
    def backward(self, g): return g, g
class Mul(Function):
    def forward(self, x, y):
        self.saved = x, y
        return x * y
    def backward(self, g): return g * self.saved[1], g * self.saved[0]
class Tensor:
    def __init__(self, data, ctx=None):
        self.data, self.grad, self.ctx = np.asarray(data, dtype=np.float32), None, ctx
    kids = property(lambda self: self.ctx.inputs if self.ctx else ())
    def __add__(a, b): return Add.apply(a, b)
    def __mul__(a, b): return Mul.apply(a, b)
    def backward(self):
        self.grad = np.ones_like(self.data)
        for node in reversed(ordered(self)):
            if node.ctx:
                for kid, g in zip(node.kids, node.ctx.backward(node.grad)):
                    kid.grad = g if kid.grad is None else kid.grad + g
""",
    [
        ("g if kid.grad is None else kid.grad + g", "g", OVER),
        ("g * self.saved[1]", "g * self.saved[0]", RULE),
        ("np.ones_like", "np.zeros_like", SEED),
    ],
)

STYLES["a_subclass_for_each_op"] = Style(
    "Expr",
    "out.compute_gradients()",
    """
class Expr:
    kids = ()
    def __init__(self, value): self.value, self.adjoint = value, 0.0
    def __add__(a, b): return Sum(a, b)
    def __mul__(a, b): return Product(a, b)
    def backward(self): pass
    def compute_gradients(self):
        self.adjoint = 1.0
        for node in reversed(ordered(self)):
            node.backward()
class Sum(Expr):
    def __init__(self, a, b):
        super().__init__(a.value + b.value)
        self.kids = a, b
    def backward(self):
        for kid in self.kids:
            kid.adjoint += self.adjoint
class Product(Expr):
    def __init__(self, a, b):
        super().__init__(a.value * b.value)
        self.kids = a, b
    def backward(self):
        a, b = self.kids
        a.adjoint += b.value * self.adjoint
        b.adjoint += a.value * self.adjoint
""",
    [
        ("self.adjoint = 1.0", "pass", SEED),
        ("reversed(ordered(self))", "ordered(self)", ORDER),
        ("b.adjoint +=", "b.adjoint =", OVER),
    ],
)

STYLES["global_tape"] = Style(
    "Variable",
    "out.play_back()",
    """
TAPE = []
class Variable:
    def __init__(self, value): self.value, self.grad = value, 0.0
    def __add__(a, b):
        c = Variable(a.value + b.value)
        TAPE.append((c, [(a, 1.0), (b, 1.0)]))
        return c
    def __mul__(a, b):
        c = Variable(a.value * b.value)
        TAPE.append((c, [(a, b.value), (b, a.value)]))
        return c
    def play_back(self):
        self.grad = 1.0
        for result, links in reversed(TAPE):
            for node, slope in links:
                node.grad += slope * result.grad
        TAPE.clear()
""",
    [
        ("reversed(TAPE)", "TAPE", ORDER),
        ("self.grad = 1.0", "pass", SEED),
        ("a.value * b.value", "a.value + b.value", VALUE),
    ],
)

STYLES["tape_of_closures"] = Style(
    "V",
    "out.unwind()",
    """
class V:
    tape = []
    def __init__(self, x): self.x, self.dx = x, 0.0
    def __add__(a, b):
        c = V(a.x + b.x)
        def undo():
            a.dx += c.dx
            b.dx += c.dx
        V.tape.append(undo)
        return c
    def __mul__(a, b):
        c = V(a.x * b.x)
        def undo():
            a.dx += b.x * c.dx
            b.dx += a.x * c.dx
        V.tape.append(undo)
        return c
    def unwind(self):
        self.dx = 1.0
        while V.tape:
            V.tape.pop()()
""",
    [("pop()", "pop(0)", ORDER), ("b.dx += a.x", "b.dx = a.x", OVER)],
)

STYLES["dataclass"] = Style(
    "Value",
    "out.backpropagate()",
    """
@dataclasses.dataclass(eq=False)
class Value:
    data: float
    kids: tuple = ()
    slopes: tuple = ()
    grad: float = 0.0
    def __add__(a, b): return Value(a.data + b.data, (a, b), (1, 1))
    def __mul__(a, b): return Value(a.data * b.data, (a, b), (b.data, a.data))
    def __pow__(a, n): return Value(a.data ** n, (a,), (n * a.data ** (n - 1),))
    def backpropagate(self):
        sorter = graphlib.TopologicalSorter({node: node.kids for node in ordered(self)})
        self.grad = 1.0
        for node in reversed(list(sorter.static_order())):
            for kid, slope in zip(node.kids, node.slopes):
                kid.grad += slope * node.grad
""",
    [("(eq=False)", "", CRASH), ("(n - 1)", "n", RULE), ("slope * node.grad", "slope", CHAIN)],
)

STYLES["slots"] = Style(
    "Value",
    "out.reverse()",
    """
class Value:
    __slots__ = ("value", "grad", "kids", "backward")
    def __init__(self, value, kids=(), backward=lambda node: None):
        self.value, self.grad, self.kids, self.backward = value, 0.0, kids, backward
    def __add__(a, b): return Value(a.value + b.value, (a, b), add_rule)
    def __mul__(a, b): return Value(a.value * b.value, (a, b), mul_rule)
    def reverse(self):
        self.grad = 1.0
        for node in reversed(ordered(self)):
            node.backward(node)
def add_rule(node):
    for kid in node.kids:
        kid.grad += node.grad
def mul_rule(node):
    a, b = node.kids
    a.grad += b.value * node.grad
    b.grad += a.value * node.grad
""",
    [("reversed(ordered(self))", "ordered(self)", ORDER), ("a.grad += b", "a.grad -= b", RULE)],
)

STYLES["properties"] = Style(
    "Number",
    "out.fill()",
    """
class Number:
    def __init__(self, number, links=()):
        self._value, self._gradient, self.links = np.float64(number), None, links
    value = property(lambda self: self._value)
    gradient = property(lambda self: self._gradient)
    kids = property(lambda self: [kid for kid, _ in self.links])
    def __add__(a, b): return Number(a.value + b.value, [(a, 1), (b, 1)])
    def __mul__(a, b): return Number(a.value * b.value, [(a, b.value), (b, a.value)])
    def accumulate(self, amount): self._gradient = (self._gradient or 0) + amount
    def fill(self):
        self.accumulate(1)
        for node in reversed(ordered(self)):
            for kid, slope in node.links:
                kid.accumulate(slope * (node.gradient or 0))
""",
    [("(self._gradient or 0) + ", "", OVER), ("self.accumulate(1)", "self.accumulate(2)", SEED)],
)

STYLES["counts_its_users"] = Style(
    "Value",
    "out.start()",
    """
class Value:
    def __init__(self, data, links=()):
        self.data, self.grad, self.links, self.waiting = data, 0.0, links, 0
    def __add__(a, b): return Value(a.data + b.data, [(a, 1), (b, 1)])
    def __mul__(a, b): return Value(a.data * b.data, [(a, b.data), (b, a.data)])
    def count(self):
        self.waiting += 1
        if self.waiting == 1:
            for node, _ in self.links:
                node.count()
    def backward(self, above):
        self.grad += above
        self.waiting -= 1
        if self.waiting <= 0:
            for node, slope in self.links:
                node.backward(slope * self.grad)
    def start(self):
        self.count()
        self.backward(1.0)
""",
    [("self.count()", "pass", ORDER)],
)

STYLES["gradients_in_a_dict"] = Style(
    "Node",
    "out.grads()",
    """
class Node:
    def __init__(self, val, name, kids=(), vjp=lambda g: ()):
        self.val, self.name, self.kids, self.vjp, self.id = val, name, kids, vjp, uuid.uuid4()
    def __add__(a, b): return Node(a.val + b.val, "+", (a, b), lambda g: (g, g))
    def __mul__(a, b): return Node(a.val * b.val, "*", (a, b), lambda g: (g * b.val, g * a.val))
    def grads(self):
        totals = {self.id: 1.0}
        for node in reversed(ordered(self)):
            node.grad = totals[node.id]
            for kid, g in zip(node.kids, node.vjp(node.grad)):
                totals[kid.id] = totals.get(kid.id, 0) + g
""",
    [("totals.get(kid.id, 0) + g", "g", OVER), ("{self.id: 1.0}", "{}", CRASH)],
)

STYLES["gradients_are_nodes"] = Style(
    "Value",
    "out.derive()",
    """
class Value:
    def __init__(self, data, kids=(), rule=lambda g: ()):
        self.data, self.grad, self.kids, self.rule = data, None, kids, rule
    def __add__(a, b): return Value(a.data + b.data, (a, b), lambda g: (g, g))
    def __mul__(a, b): return Value(a.data * b.data, (a, b), lambda g: (g * b, g * a))
    def derive(self):
        self.grad = Value(1.0)
        for node in reversed(ordered(self)):
            for kid, g in zip(node.kids, node.rule(node.grad)):
                kid.grad = g if kid.grad is None else kid.grad + g
""",
    [("(g * b, g * a)", "(g * a, g * b)", RULE)],
)

STYLES["methods_for_operators"] = Style(
    "Unit",
    "out.sweep(out)",
    """
class Unit:
    def __init__(self, value, kids=(), slopes=()):
        self.value, self.grad, self.kids, self.slopes = value, 0.0, kids, slopes
    def add(a, b): return Unit(a.value + b.value, (a, b), (1, 1))
    def multiply(a, b): return Unit(a.value * b.value, (a, b), (b.value, a.value))
    @staticmethod
    def sweep(root):
        root.grad = 1.0
        for node in reversed(ordered(root)):
            for kid, slope in zip(node.kids, node.slopes):
                kid.grad += slope * node.grad
""",
    [("root.grad = 1.0", "pass", SEED), ("(1, 1)", "(1, 0)", RULE)],
)

STYLES["heap_and_private_helpers"] = Style(
    "Variable",
    "out.backward_all()",
    """
clock = itertools.count()
class Variable:
    def __init__(self, data, links=(), requires_grad=False):
        self.data, self.grad, self.links = np.array(data), np.zeros(()), links
        self.requires_grad, self.age = requires_grad or bool(links), next(clock)
    def __add__(a, b): return Variable(a.data + b.data, [(a, 1), (b, 1)])
    def __mul__(a, b): return Variable(a.data * b.data, [(a, b.data), (b, a.data)])
    def zero_grad(self): self.grad = np.zeros_like(self.grad)
    def clip(self, limit=0.1): self.grad = np.clip(self.grad, -limit, limit)
    def _sweep(self):
        heap, seen = [(-self.age, self)], {self}
        while heap:
            _, node = heapq.heappop(heap)
            for kid, slope in node.links:
                if kid.requires_grad:
                    kid.grad = kid.grad + slope * node.grad
                    if kid not in seen:
                        seen.add(kid)
                        heapq.heappush(heap, (-kid.age, kid))
    def backward_all(self):
        self.grad = np.ones(())
        self._sweep()
""",
    [("self.grad = np.ones(())", "pass", SEED), ("(-kid.age", "(kid.age", ORDER)],
)

STYLES["decorated_with_partials"] = Style(
    "Value",
    "out.autodiff()",
    """
def logged(method):
    def wrapper(*args):
        print("calling", method.__name__)
        return method(*args)
    return wrapper
def spread(links, node):
    for kid, slope in links:
        kid.grad += slope * node.grad
class Value:
    def __init__(self, data, links=()):
        self.data, self.grad, self.kids = data, 0.0, [kid for kid, _ in links]
        self.grad_fn = functools.partial(spread, links, self)
    def __eq__(a, b): return a.data == b.data
    def __hash__(self): return id(self)
    @logged
    def __add__(a, b): return Value(a.data + b.data, [(a, 1), (b, 1)])
    @logged
    def __mul__(a, b): return Value(a.data * b.data, [(a, b.data), (b, a.data)])
    @logged
    def autodiff(self):
        nodes = ordered(self)
        for node in nodes:
            node.grad = 0.0
        self.grad = 1.0
        while nodes:
            nodes.pop().grad_fn()
""",
    [("self.grad = 1.0", "pass", SEED), ("nodes.pop()", "nodes.pop(0)", ORDER)],
)

STYLES["pulls_from_its_users"] = Style(
    "Gate",
    "out.pull_all()",
    """
class Gate:
    def __init__(self, value, links=()):
        self.value, self.delta, self.users = value, 0.0, []
        self.kids = [kid for kid, _ in links]
        for kid, slope in links:
            kid.users.append((self, slope))
    def __add__(a, b): return Gate(a.value + b.value, [(a, 1), (b, 1)])
    def __mul__(a, b): return Gate(a.value * b.value, [(a, b.value), (b, a.value)])
    def pull(self): self.delta = sum(user.delta * slope for user, slope in self.users)
    def pull_all(self):
        self.delta = 1.0
        for node in reversed(ordered(self)[:-1]):
            node.pull()
""",
    [("(b, a.value)", "(b, b.value)", RULE), ("self.delta = 1.0", "self.delta = -1.0", SEED)],
)

STYLES["left_and_right"] = Style(
    "Value",
    "out.back()",
    """
class Value:
    def __init__(self, data, left=None, right=None, op=""):
        self.data, self.grad, self.left, self.right, self.op = data, 0.0, left, right, op
    def __add__(a, b): return Value(a.data + b.data, a, b, "add")
    def __sub__(a, b): return Value(a.data - b.data, a, b, "sub")
    def __mul__(a, b): return Value(a.data * b.data, a, b, "mul")
    kids = property(lambda self: (self.left, self.right) if self.op else ())
    def back_add(self): self.give(self.grad, self.grad)
    def back_sub(self): self.give(self.grad, -self.grad)
    def back_mul(self): self.give(self.grad * self.right.data, self.grad * self.left.data)
    def give(self, left, right):
        self.left.grad += left
        self.right.grad += right
    def back(self):
        self.grad = 1.0
        for node in reversed(ordered(self)):
            if node.op:
                getattr(node, "back_" + node.op)()
""",
    [("-self.grad", "self.grad", RULE), ("reversed(ordered(self))", "ordered(self)", ORDER)],
)

STYLES["subclass_of_float"] = Style(
    "Real",
    "out.backward()",
    """
class Real(float):
    def __new__(cls, x, links=()):
        self = super().__new__(cls, x)
        self.value, self.grad, self.links = float(x), 0.0, links
        return self
    def __add__(a, b): return Real(a.value + b.value, [(a, 1), (b, 1)])
    def __mul__(a, b): return Real(a.value * b.value, [(a, b.value), (b, a.value)])
    def backward(self, above=1.0):
        self.grad += above
        for node, slope in self.links:
            node.backward(above * slope)
""",
    [("above * slope", "slope", CHAIN)],
)

STYLES["graph_in_a_global_dict"] = Style(
    "Cell",
    "out.sweep()",
    """
LINKS = {}
class Cell:
    def __init__(self, value, links=()):
        self.value, self.grad, LINKS[self] = value, 0.0, links
    def __add__(a, b): return Cell(a.value + b.value, [(a, 1), (b, 1)])
    def __mul__(a, b): return Cell(a.value * b.value, [(a, b.value), (b, a.value)])
    def sweep(self):
        self.grad = 1.0
        for node in list(LINKS)[::-1]:
            for kid, slope in LINKS.pop(node):
                kid.grad += slope * node.grad
""",
    [("[::-1]", "", ORDER)],
)


def build_style(style, *edits):
    """The class, after each (old, new) edit."""
    source = style.source
    for old, new in edits:
        assert old in source, old
        source = source.replace(old, new)
    space = {"__name__": __name__}
    exec(compile(COMMON + source, "<engine>", "exec"), space)
    return space[style.name]
