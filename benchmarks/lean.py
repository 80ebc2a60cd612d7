"""The lean baseline: `__slots__`, inputs and slopes in tuples, and a recursive sort."""

import math


class Lean:
    __slots__ = ("data", "grad", "inputs", "slopes")

    def __init__(self, data, inputs=(), slopes=()):
        self.data, self.grad, self.inputs, self.slopes = data, 0.0, inputs, slopes

    def __add__(self, other):
        other = other if isinstance(other, Lean) else Lean(other)
        return Lean(self.data + other.data, (self, other), (1.0, 1.0))

    def __sub__(self, other):
        other = other if isinstance(other, Lean) else Lean(other)
        return Lean(self.data - other.data, (self, other), (1.0, -1.0))

    def __mul__(self, other):
        other = other if isinstance(other, Lean) else Lean(other)
        return Lean(self.data * other.data, (self, other), (other.data, self.data))

    __radd__, __rmul__ = __add__, __mul__

    def __pow__(self, n):
        return Lean(self.data**n, (self,), (n * self.data ** (n - 1),))

    def relu(self):
        return Lean(max(self.data, 0.0), (self,), (float(self.data > 0),))

    def exp(self):
        out = math.exp(self.data)
        return Lean(out, (self,), (out,))

    def log(self):
        return Lean(math.log(self.data), (self,), (1.0 / self.data,))

    def backward(self):
        order, seen = [], set()

        def visit(node):
            if node not in seen:
                seen.add(node)
                for source in node.inputs:
                    visit(source)
                order.append(node)

        visit(self)
        self.grad = 1.0
        for node in reversed(order):
            for source, slope in zip(node.inputs, node.slopes):
                source.grad += slope * node.grad
