"""A student's backpropagation has two bugs. Can you see them before `diagnose` names them?"""

import numpy as np

from tinygrad_edu import delta, nn


def sigmoid(net):
    return 1 / (1 + np.exp(-net))


def sigmoid_prime(net):
    return sigmoid(net) * (1 - sigmoid(net))


def my_gradients(weights, x, d):
    w1, b1, w2, b2 = weights.values()
    hidden = sigmoid(w1 @ x + b1)
    out = sigmoid(w2 @ hidden + b2)
    at_output = (d - out) * out * (1 - out)
    at_hidden = (w2.T @ at_output) * sigmoid_prime(hidden)
    return {
        "layers.0.weight": np.outer(at_hidden, x),
        "layers.0.bias": at_hidden,
        "layers.1.weight": np.outer(at_output, hidden),
        "layers.1.bias": at_output,
    }


model = nn.MLP(2, [3, 2], "sigmoid", "sigmoid", init=1, seed=0)
x, d = np.array([1.0, 0.5]), np.array([1.0, 0.0])
print(delta.diagnose(model, x, d, my_gradients(model.state_dict(), x, d), lr=0.5))
print(
    "\nNotice that the second bug leaves the numbers nearly the right size. With the sign mended,"
)
print("this net would still learn, and the bug could go unseen for a long time.")
