"""Engines as learners write them: three designs, and edits that make each right or wrong."""

CLOSURES = """
import math
import numpy as np

class Value:
    def __init__(self, data, parents=()):
        self.data = data
        self.grad = 0.0
        self.parents = set(parents)
        self.step = lambda: None

    def __add__(self, other):
        other = lift(other)
        out = Value(self.data + other.data, (self, other))
        def step():
            self.grad += out.grad
            other.grad += out.grad
        out.step = step
        return out

    def __mul__(self, other):
        other = lift(other)
        out = Value(self.data * other.data, (self, other))
        def step():
            self.grad += other.data * out.grad
            other.grad += self.data * out.grad
        out.step = step
        return out

    def __pow__(self, n):
        assert isinstance(n, (int, float))
        return self.unary(self.data ** n, n * self.data ** (n - 1))

    def tanh(self):
        t = math.tanh(self.data)
        out = Value(t, (self,))
        def step():
            self.grad += (1 - t * t) * out.grad
        out.step = step
        return out

    def unary(self, value, slope):
        out = Value(value, (self,))
        def step():
            self.grad += slope * out.grad
        out.step = step
        return out

    def exp(self): return self.unary(math.exp(self.data), math.exp(self.data))
    def log(self): return self.unary(math.log(self.data), 1 / self.data)
    def relu(self): return self.unary(max(self.data, 0), self.data > 0)
    def sigmoid(self):
        e = self.exp()
        return e / (e + lift(1.0))
    def __neg__(self): return self * Value(-1.0)
    def __sub__(self, other): return self + -other
    def __truediv__(self, other): return self * other ** -1
    def __radd__(self, other): return self + other
    def __rmul__(self, other): return self * other
    def __rsub__(self, other): return -self + other
    def __rtruediv__(self, other): return self ** -1 * other

    def backward(self):
        order, seen = [], set()
        def visit(node):
            if node not in seen:
                seen.add(node)
                for parent in node.parents:
                    visit(parent)
                order.append(node)
        visit(self)
        self.grad = 1.0
        for node in reversed(order): node.step()

def lift(x): return x if isinstance(x, Value) else Value(x)

def recurse(node):
    node.step()
    for parent in node.parents:
        recurse(parent)

def breadth_first(node):
    queue = [node]
    for node in queue:
        node.step()
        queue += [parent for parent in node.parents if parent not in queue]
"""

PATHS = """
import math

class Value:
    def __init__(self, data, links=()):
        self.data, self.grad, self.links = data, None, links
    def __add__(a, b): return Value(a.data + b.data, [(a, 1), (b, 1)])
    def __sub__(a, b): return Value(a.data - b.data, [(a, 1), (b, -1)])
    def __mul__(a, b): return Value(a.data * b.data, [(a, b.data), (b, a.data)])
    def __truediv__(a, b):
        return Value(a.data / b.data, [(a, 1 / b.data), (b, -a.data / b.data ** 2)])
    def __pow__(a, b):
        y = a.data ** b.data
        return Value(y, [(a, b.data * y / a.data), (b, y * math.log(a.data))])
    def sin(a): return Value(math.sin(a.data), [(a, math.cos(a.data))])
    def cos(a): return Value(math.cos(a.data), [(a, -math.sin(a.data))])
    def backward(self, above=1.0):
        self.grad = (self.grad or 0) + above
        for node, slope in self.links:
            node.backward(slope * above)
"""

TAPE = """
class Value:
    born = 0
    def __init__(self, data, slopes=()):
        Value.born += 1
        self.data, self.grad, self.slopes, self.age = data, 0, slopes, Value.born
    def __add__(a, b): return Value(a.data + b.data, [(a, 1), (b, 1)])
    def __mul__(a, b): return Value(a.data * b.data, [(a, b.data), (b, a.data)])
    def backward(self):
        self.grad, waiting = 1, {self.age: self}
        while waiting:
            node = waiting.pop(max(waiting))
            for child, slope in node.slopes:
                child.grad += slope * node.grad
                waiting[child.age] = child
            if node.slopes: node.grad = 0
"""


def build(*edits, source=CLOSURES, folder=None):
    """The class after each (old, new) edit. In a folder it has a file, and so lines to quote."""
    for old, new in edits:
        assert old in source, old
        source = source.replace(old, new)
    path = "<engine>"
    if folder:
        path = folder / "my_engine.py"
        path.write_text(source)
    space = {"__name__": "my_engine"}
    exec(compile(source, str(path), "exec"), space)
    return space["Value"]


def method(line):
    return "    def backward(", f"    {line}\n    def backward("


WALK = "for node in reversed(order): node.step()"
DATA = "self.data = data"
POW_GUARD = "assert isinstance(n, (int, float))"
SWISH = method("def swish(a): return a * (a * 1.7).sigmoid()")

# name: (source, edits)
RIGHT = {
    "closures": (CLOSURES, []),
    "every_path": (PATHS, []),
    "drops_inner_gradients": (TAPE, []),
    "float32": (CLOSURES, [(DATA, "self.data = np.float32(data)")]),
    "arrays": (CLOSURES, [(DATA, "self.data = np.array(data)"), ("= 0.0", "= np.zeros(())")]),
    "no_numbers": (CLOSURES, [("        other = lift(other)\n", "")]),
    "not_reflected": (CLOSURES, [("def __r", "def unused_")]),
    "pow_unguarded": (CLOSURES, [(POW_GUARD, "pass")]),
    "pow_whole": (CLOSURES, [(POW_GUARD, "if type(n) is not int: raise NotImplementedError")]),
    "pow_raises": (CLOSURES, [(POW_GUARD, "if type(n) is not int: raise TypeError(n)")]),
    "only_floats": (CLOSURES, [("isinstance(x, Value) else", "type(x) is not float else")]),
    "shared_lists": (
        CLOSURES,
        [
            ("order, seen = [], set()", "pass"),
            ("backward(self)", "backward(self, order=[], seen=set())"),
        ],
    ),
    "slots": (TAPE, [("born = 0", "born = 0; __slots__ = 'data', 'grad', 'slopes', 'age'")]),
    "half_at_kink": (CLOSURES, [("self.data > 0)", "(np.sign(self.data) + 1) / 2)")]),
    "tanh_overflows": (CLOSURES, [("math.tanh(self.data)", "1 - 2 / (math.exp(2*self.data) + 1)")]),
    "log_epsilon": (CLOSURES, [("math.log(self.data)", "math.log(self.data + 1e-6)")]),
    "prints": (CLOSURES, [(DATA, DATA + "; print(data)")]),
    "resets": (CLOSURES, [("seen.add(node)", "seen.add(node); node.grad = 0")]),
    "stubs": (TAPE, [method("def exp(a): pass"), method("def log(a): raise NotImplementedError")]),
    "not_implemented": (TAPE, [method("def exp(a): return NotImplemented")]),
    "needs_a_seed": (PATHS, [("above=1.0", "above")]),
    "needs_a_flag": (
        TAPE,
        [
            ("slopes=()):", "slopes=(), requires_grad=False):\n        self.on = requires_grad"),
            ("child.grad += slope", "child.grad += bool(child.on or child.slopes) * slope"),
        ],
    ),
    "own_function": (CLOSURES, [SWISH, (DATA, "self.data = np.float32(data)")]),
    "needs_argument": (TAPE, [method("def leaky_relu(a, leak): return a * leak")]),
    "other_leak": (TAPE, [method("def leaky_relu(a): return a * Value(1 if a.data > 0 else .2)")]),
}

NO_SEED = "self.grad = 1.0", "pass"
RECURSIVE = WALK, "recurse(self)"
MUL_ASSIGNS = "other.grad += self.data", "other.grad = self.data"
POW_RULE = "n * self.data ** (n - 1)", "n * self.data ** n"
TANH_CHAIN = "(1 - t * t) * out.grad", "1 - t * t"
TANH_RULE = "(1 - t * t)", "(1 - t)"
RSUB = "return -self + other", "return self - other"
LISTED_IN_LOOP = "order.append(node)", "    order.append(node)"
CLEARS = "node.step()\n    for", "node.step(); node.grad *= not node.parents\n    for"
MUL_RULE = "self.grad += other.data", "self.grad += self.data"
LEAK = method("def leaky_relu(a): return a.unary(max(a.data, a.data / 5), a.data > 0)")
ORDER, OVER, CHAIN = "no_topological_order", "overwritten_gradient", "missing_chain"
RULE, VALUE = "wrong_rule", "wrong_value"
ALL = "add mul pow tanh exp log relu"

# name: (source, edits, causes, ops)
WRONG = {
    "no_seed": (CLOSURES, [NO_SEED], {"no_seed"}, ""),
    "recursive": (CLOSURES, [RECURSIVE], {ORDER}, ""),
    "breadth_first": (CLOSURES, [(WALK, "breadth_first(self)")], {ORDER}, ""),
    "not_reversed": (CLOSURES, [("reversed(order)", "order")], {ORDER}, ""),
    "never_seen": (CLOSURES, [("seen.add(node)", "pass")], {ORDER}, ""),
    "preorder": (
        CLOSURES,
        [
            ("order.append(node)", "pass"),
            ("seen.add(node)", "seen.add(node); order.insert(0, node)"),
        ],
        {ORDER},
        "",
    ),
    "restarts": (
        CLOSURES,
        [(WALK, "self.step(); [p.backward() for p in self.parents]")],
        {ORDER},
        "",
    ),
    "listed_in_loop": (CLOSURES, [LISTED_IN_LOOP], {ORDER}, ""),
    "loop_and_rule": (CLOSURES, [LISTED_IN_LOOP, TANH_RULE], {ORDER, RULE}, "tanh"),
    "seeds_any_zero": (
        CLOSURES,
        [RECURSIVE, ("def recurse(node):", "def recurse(node):\n    node.grad = node.grad or 1")],
        {ORDER},
        "",
    ),
    "clears_and_rule": (CLOSURES, [RECURSIVE, CLEARS, MUL_RULE], {RULE}, "mul"),
    "leak_forgotten": (CLOSURES, [LEAK], {RULE}, "leaky_relu"),
    "step_on_input": (CLOSURES, [("out.step =", "self.step =")], set(), ALL),
    "passes_total": (PATHS, [("slope * above", "slope * self.grad")], {ORDER}, ""),
    "mul_assigns": (CLOSURES, [MUL_ASSIGNS], {OVER}, "mul"),
    "add_assigns": (CLOSURES, [("grad += out.grad", "grad = out.grad")], {OVER}, "add"),
    "tanh_assigns": (CLOSURES, [("grad += (1", "grad = (1")], {OVER}, "tanh"),
    "all_assign": (CLOSURES, [("grad +=", "grad =")], {OVER}, ALL),
    "tanh_chain": (CLOSURES, [TANH_CHAIN], {CHAIN}, "tanh"),
    "brackets": (CLOSURES, [("(1 - t * t)", "1 - t * t")], {CHAIN}, "tanh"),
    "add_chain": (CLOSURES, [("grad += out.grad", "grad += 1")], {CHAIN}, "add"),
    "mul_chain": (CLOSURES, [(".data * out.grad", ".data")], {CHAIN}, "mul"),
    "pow_rule": (CLOSURES, [POW_RULE], {RULE}, "pow"),
    "mul_rule": (CLOSURES, [MUL_RULE], {RULE}, "mul"),
    "relu_leaks": (CLOSURES, [("self.data > 0)", "1)")], {RULE}, "relu"),
    "neg_cut_off": (CLOSURES, [("self * Value(-1.0)", "Value(-self.data)")], {RULE}, "neg"),
    "sub_sign": (PATHS, [("(b, -1)", "(b, 1)")], {RULE}, "sub"),
    "cos_sign": (PATHS, [("-math.sin", "math.sin")], {RULE}, "cos"),
    "rsub": (CLOSURES, [RSUB], {VALUE}, "sub"),
    "rdiv": (CLOSURES, [("self ** -1 * other", "self / other")], {VALUE}, "div"),
    "changes_input": (TAPE, [method("def __neg__(a): a.data *= -1; return a")], {VALUE}, "neg"),
    "recursion": (CLOSURES, [("-self + other", "other - self")], {"crash"}, "sub"),
    "no_neg": (CLOSURES, [("__neg__", "negate")], {"crash"}, "sub"),
    "no_return": (CLOSURES, [("return self.unary(max", "self.unary(max")], {"crash"}, "relu"),
    "pow_no_return": (TAPE, [method("def __pow__(a, n): Value(a.data ** n)")], {"crash"}, "pow"),
    "step_called": (CLOSURES, [("out.step = step", "out.step = step()")], {"crash"}, ""),
    "endless_loop": (TAPE, [("waiting.pop(max(waiting))", "self")], {"crash"}, ""),
    "seed_and_rule": (CLOSURES, [NO_SEED, POW_RULE], {"no_seed", RULE}, "pow"),
    "seed_and_order": (CLOSURES, [NO_SEED, RECURSIVE], {"no_seed", ORDER}, ""),
    "order_and_assign": (CLOSURES, [RECURSIVE, MUL_ASSIGNS], {ORDER, OVER}, "mul"),
    "value_and_assign": (CLOSURES, [RSUB, MUL_ASSIGNS], {VALUE, OVER}, "sub mul"),
    "two_in_one_op": (CLOSURES, [TANH_RULE, ("grad += (1", "grad = (1")], {RULE, OVER}, "tanh"),
    "rule_and_chain": (CLOSURES, [("(1 - t * t) * out.grad", "1 - t")], {RULE, CHAIN}, "tanh"),
    "unlinked": (CLOSURES, [("Value(t, (self,))", "Value(t)")], set(), "tanh"),
    "half_linked": (
        CLOSURES,
        [("* other.data, (self, other)", "* other.data, [self]")],
        set(),
        "mul",
    ),
    "unhashable": (CLOSURES, [method("__eq__ = lambda a, b: a.data == b.data")], {"crash"}, ""),
    "deep_crash": (
        CLOSURES,
        [("visit(parent)", "visit(parent); 1 / (not parent.parents)")],
        {"crash"},
        "",
    ),
    "log_of_base": (CLOSURES, [(POW_GUARD, POW_GUARD + "; math.log(self.data)")], {"crash"}, "pow"),
    "capitals": (CLOSURES, [TANH_RULE, ("def tanh", "def Tanh")], {RULE}, "tanh"),
    "order_and_chain": (
        CLOSURES,
        [("reversed(order)", "order"), ("grad += out.grad", "grad += 1")],
        {ORDER, CHAIN},
        "add",
    ),
    "endless_op": (TAPE, [method("def exp(a):\n        while True: pass")], {"crash"}, "exp"),
    "starts_at_one": (CLOSURES, [("self.grad = 0.0", "self.grad = 1.0")], set(), ""),
    "hidden_backward": (CLOSURES, [("self.step =", "self.backward =")], set(), ""),
    "never_attached": (CLOSURES, [("out.step = step", "pass")], set(), ""),
    "clips": (CLOSURES, [("t) * out.grad", "t) * min(out.grad, 1)")], set(), "tanh"),
    "clips_in_backward": (
        CLOSURES,
        [(WALK, WALK.replace("node.step", "node.grad = max(-1, min(node.grad, 1)); node.step"))],
        set(),
        "",
    ),
    "input_once": (TAPE, [("in node.slopes", "in dict(node.slopes).items()")], set(), ""),
    "equal_by_data": (
        CLOSURES,
        [method("__eq__ = lambda a, b: a.data == b.data; __hash__ = lambda a: hash(a.data)")],
        set(),
        "",
    ),
}
